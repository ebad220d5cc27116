// As much of PTX's structure as it takes to put code between statements. All views are into the module's text.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace kernlight::ptx {

// The text says what is wrong, and what to do. `line` counts from 1.
struct refusal : std::runtime_error {
  refusal(std::size_t at, const std::string& what) : std::runtime_error(what), line(at) {}
  std::size_t line;
  std::string kernel;  // if the others could have their probes
};

// A comment "// kernlight enter LINES NAME" or "// kernlight exit 0 NAME". LINES is how many lines follow the first in
// the scope's source, or 0 if that is not known. In NAME, "~" and two hexadecimal digits stand for a byte.
struct marker {
  bool enters = false;
  std::string name;
  std::size_t line = 0, source_lines = 0;
};

struct statement {
  // Only labels that are branched to are kept. A block is one in braces that control neither enters nor leaves midway.
  enum class kind : std::uint8_t { instruction, label, block, end_of_body };

  kind is = kind::instruction;
  std::size_t begin = 0, end = 0, line = 0;
  std::string_view guard;                 // such as "!%p1"
  std::vector<std::string_view> opcodes;  // one for an instruction
  std::vector<std::size_t> targets;       // of a branch: labels, among the function's statements
  bool never_returns = false;             // a trap, or a call of what is `.noreturn`
  std::vector<marker> markers_before;     // control passes them only if it comes from the statement before

  [[nodiscard]] bool is_a(std::string_view opcode) const;
  [[nodiscard]] bool returns() const {
    return is == kind::end_of_body || (is == kind::instruction && (is_a("ret") || is_a("exit")));
  }
  [[nodiscard]] bool falls_through() const {
    return !guard.empty() || !(returns() || never_returns || !targets.empty());
  }
};

// Whether `opcode` is `start`, or that with further parts.
inline bool has_form(std::string_view opcode, std::string_view start) {
  return opcode.starts_with(start) &&
         (opcode.size() == start.size() || opcode[start.size()] == '.' || opcode[start.size()] == ':');
}

struct function {
  std::string_view name, body;
  bool is_entry = false;
  std::size_t line = 0, body_begin = 0;     // just after the opening brace
  std::optional<std::size_t> most_threads;  // of a block, from .reqntid or .maxntid
  std::vector<statement> statements;        // the last is the end of the body
  std::string_view register_limit;          // its `.maxnreg` with the number, if it has one
  bool declares_dynamic_shared = false;     // within its body
};

struct parsed_module {
  unsigned architecture = 0;
  std::size_t header_end = 0;                    // where declarations may be added
  std::vector<std::string_view> dynamic_shared;  // the names of its arrays there, which all begin at one address
  std::set<std::string_view> never_returning = {"__assertfail"};
  std::vector<function> functions;
};

// Throws `refusal`.
parsed_module parse(std::string_view text);

}  // namespace kernlight::ptx
