#include "ptx/syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "text/scan.hpp"

namespace kernlight::ptx {
namespace {

using std::size_t;
using std::string_view;

constexpr size_t deepest_block = 256;
constexpr unsigned oldest_architecture = 70;

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' || letter == '%' ||
         letter == '.';
}

std::vector<string_view> words_of(string_view text) {
  std::vector<string_view> words;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("//")) at = std::min(text.size(), text.find('\n', at));
    const size_t begin = at;
    while (at < text.size() && is_word_letter(text[at])) ++at;
    if (at > begin) words.push_back(text.substr(begin, at - begin));
  }
  return words;
}

// The name in a declaration of shared memory whose size the launch gives, or else nothing.
string_view dynamic_shared_in(string_view declaration) {
  const std::vector<string_view> words = words_of(text::before(declaration, "["));
  const auto has = [&](string_view word) { return std::count(words.begin(), words.end(), word) > 0; };
  const bool lacks_size = text::trimmed(text::after(declaration, "[")).starts_with(']');
  return has(".shared") && (has(".extern") || lacks_size) ? words.back() : string_view();
}

class scanner {
 public:
  explicit scanner(string_view text) : text_(text) {}

  [[nodiscard]] size_t at() const { return at_; }
  [[nodiscard]] size_t line() const { return line_; }
  [[nodiscard]] char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  [[nodiscard]] bool done() const { return at_ >= text_.size(); }
  [[nodiscard]] bool sees(string_view start) const { return text_.substr(at_).starts_with(start); }
  [[nodiscard]] string_view since(size_t begin) const { return text_.substr(begin, at_ - begin); }
  [[noreturn]] void fail(const std::string& what) const { throw refusal(line_, what); }

  void advance(size_t count = 1) {
    const string_view passed = text_.substr(at_, count);
    line_ += static_cast<size_t>(std::count(passed.begin(), passed.end(), '\n'));
    at_ += passed.size();
  }

  string_view rest_of_line() {
    const size_t begin = at_;
    advance(text_.find('\n', at_) - at_);
    return since(begin);
  }

  // An opcode may hold "::".
  string_view word() {
    const size_t begin = at_;
    while (is_word_letter(peek()) || sees("::")) advance(peek() == ':' ? 2 : 1);
    return since(begin);
  }

  // Markers among the comments go to `markers`.
  void skip_blanks() {
    while (!done()) {
      if (sees("//")) {
        note_marker(rest_of_line());
      } else if (sees("/*")) {
        skip_past("*/", 2, "a comment does not end");
      } else if (std::isspace(static_cast<unsigned char>(peek())) != 0 || peek() == '\0') {
        advance();
      } else {
        return;
      }
    }
  }

  // Stops at the first of those letters that is in no comment and no string.
  char skip_to(string_view letters) {
    const size_t began = line_;
    for (skip_blanks(); !done() && letters.find(peek()) == string_view::npos; skip_blanks()) {
      peek() == '"' ? skip_past("\"", 1, "a string does not end") : advance();
    }
    if (done()) throw refusal(began, "this statement does not end; the file may be cut");
    return peek();
  }

  void skip_braces() {
    for (size_t depth = 0;;) {
      depth += skip_to("{}") == '{' ? 1 : -1;
      advance();
      if (depth == 0) return;
    }
  }

  std::vector<marker> markers;

 private:
  void skip_past(string_view end, size_t opening, const char* otherwise) {
    const size_t found = text_.find(end, at_ + opening);
    if (found == string_view::npos) fail(otherwise);
    advance(found + end.size() - at_);
  }

  void note_marker(string_view comment) {
    const bool enters = comment.starts_with("// kernlight enter ");
    if (!enters && !comment.starts_with("// kernlight exit ")) return;
    string_view rest = text::after(comment, enters ? "enter " : "exit ");
    marker& found = markers.emplace_back(marker{enters, "", line_, text::take_number(rest).value_or(0)});
    found.name = text::unescaped(text::trimmed(rest), '~');
  }

  string_view text_;
  size_t at_ = 0, line_ = 1;
};

// Reads a function's body. Labels are resolved block by block, because inline assembly repeats them.
class body_parser {
 public:
  body_parser(scanner& in, const parsed_module& whole, function& made) : in_(in), whole_(whole), made_(made) {}

  std::vector<statement> parse() {
    read_block(0);
    add(statement::kind::end_of_body, in_.at() - 1, in_.line());
    std::set<size_t> reached;
    for (const pending& each : all_) {
      if (!each.unresolved.empty()) {
        throw refusal(each.made.line, fmt::format("the label {} is not defined", each.unresolved.front()));
      }
      reached.insert(each.label_ids.begin(), each.label_ids.end());
    }
    std::vector<statement> kept;
    std::map<size_t, size_t> index_of;
    std::vector<marker> carried;
    for (pending& each : all_) {
      carried.insert(carried.end(), each.made.markers_before.begin(), each.made.markers_before.end());
      if (each.made.is == statement::kind::label && !reached.contains(each.id)) continue;
      index_of[each.id] = kept.size();
      kept.push_back(std::move(each.made));
      kept.back().markers_before = std::exchange(carried, {});
      kept.back().targets = std::move(each.label_ids);
    }
    for (statement& each : kept) {
      for (size_t& target : each.targets) target = index_of.at(target);
    }
    return kept;
  }

 private:
  struct pending {
    statement made;
    size_t id = 0;
    std::vector<string_view> unresolved;
    std::vector<size_t> label_ids;
  };

  pending& add(statement::kind is, size_t begin, size_t line) {
    pending& added = all_.emplace_back(pending{{is, begin, in_.at(), line}, ++last_id_});
    added.made.markers_before = std::exchange(in_.markers, {});
    return added;
  }

  // From just after its opening brace.
  void read_block(size_t depth) {
    if (depth > deepest_block) in_.fail("blocks are nested deeper than the limit of 256");
    const size_t first = all_.size();
    std::map<string_view, size_t> labels;
    for (in_.skip_blanks(); in_.peek() != '}'; in_.skip_blanks()) {
      if (in_.done()) in_.fail("a function does not end; the file may be cut");
      if (in_.peek() == '{') {
        read_nested_block(depth + 1);
      } else {
        read_statement(labels);
      }
    }
    in_.advance();
    for (size_t at = first; at < all_.size(); ++at) {
      std::erase_if(all_[at].unresolved, [&](string_view name) {
        const auto found = labels.find(name);
        if (found != labels.end()) all_[at].label_ids.push_back(found->second);
        return found != labels.end();
      });
    }
  }

  void read_nested_block(size_t depth) {
    const size_t first = all_.size(), begin = in_.at(), line = in_.line();
    std::vector<marker> before = std::exchange(in_.markers, {});
    in_.advance();
    read_block(depth);
    const auto inner = all_.begin() + static_cast<std::ptrdiff_t>(first);
    const bool is_closed = in_.markers.empty() && std::all_of(inner, all_.end(), [](const pending& each) {
                             return each.unresolved.empty() && each.made.markers_before.empty() && !each.made.returns();
                           });
    if (!is_closed) {
      auto& next = inner == all_.end() ? in_.markers : inner->made.markers_before;
      next.insert(next.begin(), before.begin(), before.end());
      return;
    }
    statement block{statement::kind::block, begin, in_.at(), line};
    const bool branches = std::any_of(inner, all_.end(), [](const pending& each) { return !each.label_ids.empty(); });
    for (auto each = inner; each != all_.end(); ++each) {
      block.opcodes.insert(block.opcodes.end(), each->made.opcodes.begin(), each->made.opcodes.end());
      block.never_returns = block.never_returns || (!branches && each->made.never_returns && each->made.guard.empty());
    }
    block.markers_before = std::move(before);
    all_.erase(inner, all_.end());
    all_.push_back({std::move(block), ++last_id_});
  }

  void read_statement(std::map<string_view, size_t>& labels) {
    const size_t begin = in_.at(), line = in_.line();
    if (in_.peek() == ';') return in_.advance();
    string_view guard;
    if (in_.peek() == '@') {
      for (in_.advance(); in_.peek() == '!' || in_.peek() == ' ';) in_.advance();
      in_.word();
      guard = text::trimmed(in_.since(begin + 1));
      in_.skip_blanks();
    }
    const string_view first = in_.word();
    if (first.empty() || std::isdigit(static_cast<unsigned char>(first[0])) != 0 || first[0] == '%') {
      in_.fail("this is not a PTX statement");
    }
    if (first == ".loc" || first == ".file") return static_cast<void>(in_.rest_of_line());
    while (in_.peek() == ' ' || in_.peek() == '\t') in_.advance();
    if (in_.peek() == ':') {
      in_.advance();
      last_label_ = first;
      labels[first] = add(statement::kind::label, begin, line).id;
      return;
    }
    const size_t operands_begin = in_.at();
    in_.skip_to(";");
    const string_view operands = in_.since(operands_begin);
    in_.advance();
    if (first == ".branchtargets") tables_[last_label_] = words_of(operands);
    if (first[0] == '.') {
      made_.declares_dynamic_shared |= !dynamic_shared_in(in_.since(begin)).empty();
      // A call through a pointer names the label of its prototype.
      if (first == ".callprototype" && operands.find(".noreturn") != string_view::npos)
        final_prototypes_.insert(last_label_);
      return;
    }

    pending& added = add(statement::kind::instruction, begin, line);
    added.made.guard = guard;
    added.made.opcodes = {first};
    added.made.never_returns = first == "trap";
    for (const string_view word : has_form(first, "call") ? words_of(operands) : std::vector<string_view>())
      added.made.never_returns |= whole_.never_returning.contains(word) || final_prototypes_.contains(word);
    if (!has_form(first, "bra") && !has_form(first, "brx")) return;
    added.unresolved = words_of(operands);
    if (added.unresolved.empty()) throw refusal(line, "a branch has no target");
    const auto table = tables_.find(added.unresolved.back());
    added.unresolved = table != tables_.end() ? table->second : std::vector{added.unresolved.back()};
  }

  scanner& in_;
  const parsed_module& whole_;
  function& made_;
  std::set<string_view> final_prototypes_;
  std::vector<pending> all_;
  std::map<string_view, std::vector<string_view>> tables_;
  string_view last_label_;
  size_t last_id_ = 0;
};

function describe_function(string_view header, size_t line) {
  function made{.line = line};
  made.is_entry = header.find(".entry") != string_view::npos;
  string_view rest = text::trimmed(text::after(header, made.is_entry ? ".entry" : ".func"));
  if (rest.starts_with('(')) rest = text::after(rest, ")");  // what it returns
  const std::vector<string_view> words = words_of(rest);
  if (words.empty()) throw refusal(line, "a function has no name");
  made.name = words[0];
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at] == ".maxnreg" && at + 1 < words.size())
      made.register_limit = {words[at].begin(), words[at + 1].end()};
    if (words[at] != ".reqntid" && words[at] != ".maxntid") continue;
    size_t threads = 1;
    while (at + 1 < words.size() && text::whole_number(words[at + 1]))
      threads *= text::whole_number(words[++at]).value_or(1);
    made.most_threads = std::clamp<size_t>(threads, 1, 1024);
  }
  return made;
}

void read_declaration(scanner& in, parsed_module& out) {
  const size_t begin = in.at(), line = in.line();
  char end = in.skip_to(";{=");
  const auto has = [&](string_view word) {
    const auto words = words_of(in.since(begin));
    return std::find(words.begin(), words.end(), word) != words.end();
  };
  while (end == ';' && has(".entry") && has(".pragma")) {  // it stands between the header and the body
    in.advance();
    end = in.skip_to(";{");
  }
  const string_view header = in.since(begin);
  if (has(".func") && has(".noreturn")) out.never_returning.insert(describe_function(header, line).name);
  if (end == '{' && (has(".entry") || has(".func"))) {
    function& made = out.functions.emplace_back(describe_function(header, line));
    in.advance();
    in.markers.clear();
    made.body_begin = in.at();
    made.statements = body_parser(in, out, made).parse();
    made.body = in.since(made.body_begin);
    return;
  }
  if (end == '{') return in.skip_braces();
  if (const string_view name = dynamic_shared_in(header); !name.empty()) out.dynamic_shared.push_back(name);
  in.skip_to(";");
  in.advance();
}

}  // namespace

bool statement::is_a(string_view opcode) const {
  return std::any_of(opcodes.begin(), opcodes.end(), [&](string_view each) { return has_form(each, opcode); });
}

parsed_module parse(string_view text) {
  parsed_module out;
  scanner in(text);
  in.skip_blanks();
  if (!in.sees(".version")) in.fail("this is not PTX, which begins with .version");
  for (; !in.done(); in.skip_blanks()) {
    if (in.peek() != '.') in.fail("this is not a PTX directive");
    if (in.sees(".target")) {
      out.architecture = static_cast<unsigned>(text::leading_number(text::after(in.rest_of_line(), "sm_")).value_or(0));
      if (out.architecture < oldest_architecture) in.fail("probes need sm_70 or later; compile for such a target");
    } else if (in.sees(".address_size")) {
      if (in.rest_of_line().find("64") == string_view::npos) in.fail("probes need .address_size 64");
      out.header_end = in.at();
    } else if (in.sees(".version") || in.sees(".file")) {
      in.rest_of_line();
    } else if (out.header_end == 0 || out.architecture == 0) {
      in.fail(".target and .address_size must come before this");
    } else {
      read_declaration(in, out);
    }
  }
  return out;
}

}  // namespace kernlight::ptx
