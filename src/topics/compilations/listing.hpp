// A compilation's stages, line by line, each with the source that it came from.
#pragma once

#include "code/origin.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {

struct listed_line {
  u64 number = 0;  // from 1; in Python the line of its file, and in SASS the offset
  std::string text;
  code::origin from;
};

// The Python functions of a compilation: the kernel, and those that it calls outside Triton and PyTorch.
class python_source {
 public:
  python_source(const summary& from, const std::string& hash);

  [[nodiscard]] const value& functions() const { return functions_; }
  [[nodiscard]] const std::vector<listed_line>& lines() const { return lines_; }
  [[nodiscard]] const listed_line* find(const code::source_line& place) const;

 private:
  value functions_;
  std::vector<listed_line> lines_;
  std::map<code::source_line, std::size_t> index_;
};

// Throws std::runtime_error, with the cause and the remedy, if the recording does not have it.
std::string load_stage(const summary& from, const compilation_row& made, const std::string& stage);

// For the stages that are text in the recording.
std::vector<listed_line> list_stage(const std::string& text, std::string_view stage);

// From the output of `nvdisasm -c`.
std::vector<listed_line> list_sass(std::string_view disassembly, const std::string& cubin, const std::string& function,
                                   const std::string& ptx);

// The kernel's compilation whose hash begins with `prefix`. With none, that which took most time, or else the last.
const compilation_row& choose_compilation(const summary& from, const std::string& kernel, const std::string& prefix);

// `report --kernel` with `--stage` or `--line`.
struct code_request {
  std::string compilation, stage, line;
};

// Byte for byte, so that it can be compiled or compared. For a terminal, it is made safe to print.
std::string whole_stage(const question& asked, const code_request& code, bool is_for_terminal);
report::document describe_code(const question& asked, const code_request& code);

}  // namespace kernlight::topics
