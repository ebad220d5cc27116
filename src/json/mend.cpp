#include "json/mend.hpp"

#include "text/scan.hpp"

namespace kernlight::json {
namespace {

using std::string_view;

bool begins_with_any(string_view text, string_view letters) {
  return !text.empty() && letters.find(text[0]) != string_view::npos;
}

string_view past_first(string_view text) { return text::trimmed(text.substr(std::min<std::size_t>(1, text.size()))); }

std::optional<string_view> leading_key(string_view text) {
  constexpr std::size_t longest = 80;
  const std::size_t end = text.substr(0, longest).find('"', 1);
  if (!text.starts_with('"') || end == string_view::npos || !past_first(text.substr(end)).starts_with(':'))
    return std::nullopt;
  return text.substr(1, end - 1);
}

class mender {
 public:
  mender(string_view text, string_view keys) : rest_(text::trimmed(text)), keys_(keys) {}

  std::optional<std::string> run() {
    if (!rest_.starts_with('{')) return std::nullopt;
    do {
      if (rest_.empty() || !take_token()) return std::nullopt;
      rest_ = text::trimmed(rest_);
    } while (!open_.empty());
    return ends_object(rest_) ? std::optional(out_) : std::nullopt;
  }

 private:
  static bool ends_object(string_view after) {
    if (!after.starts_with(']')) return after.empty() || after == ",";
    return past_first(after).empty() || begins_with_any(past_first(after), ",}");
  }

  [[nodiscard]] bool wants_value() const { return out_.back() == ':' || open_.back() == '['; }

  bool take_token() {
    const char first = rest_[0];
    if (first == '"') return take_string();
    if (!begins_with_any(rest_, "{[]},:")) return take_word();
    rest_.remove_prefix(1);
    if (first == '{' || first == '[') {
      open_ += first;
    } else if (first != ':') {
      if (out_.back() == ':') out_ += "null";
      if (out_.back() == ',') out_.pop_back();
      if (first != ',') open_.pop_back();
    }
    out_ += first;
    return true;
  }

  bool take_word() {
    const string_view word = text::trimmed(rest_.substr(0, rest_.find_first_of(",]}")));
    rest_.remove_prefix(word.size());
    const bool is_valid = wants_value() && word.find_first_of("\":{[") == string_view::npos;
    out_ += word.find_first_not_of("0123456789+-.eE") == string_view::npos ? word : "null";
    return is_valid;
  }

  [[nodiscard]] bool ends_value(string_view after) const {
    const string_view next = past_first(after);
    if (after.starts_with(','))
      return open_.size() == 1     ? begins_with_key(next, keys_)
             : open_.back() == '{' ? leading_key(next).has_value()
                                   : begins_with_any(next, "\"[{-0123456789");
    if (!after.starts_with(open_.back() == '{' ? '}' : ']')) return false;
    return open_.size() == 1 ? ends_object(next) : begins_with_any(next, ",]}");
  }

  bool take_string() {
    const bool may_hold_quotes = wants_value() && (open_.size() > 1 || out_.ends_with("\"name\":"));
    out_ += '"';
    bool is_escaped = false;
    for (std::size_t at = 1; at < rest_.size() && rest_[at] != '\0'; ++at) {
      const char letter = rest_[at];
      if (letter == '"' && (!may_hold_quotes || ends_value(past_first(rest_.substr(at))))) {
        out_ += is_escaped ? "\\\"" : "\"";
        rest_.remove_prefix(at + 1);
        return true;
      }
      if (letter == '"' && begins_with_key(rest_.substr(at), " ph ts dur ")) return false;  // its end is lost
      if (letter == '"' && !is_escaped) out_ += '\\';
      is_escaped = letter == '\\' && !is_escaped;
      out_ += letter;
    }
    return false;
  }

  string_view rest_, keys_;
  std::string out_, open_;
};

}  // namespace

bool begins_with_key(string_view text, string_view keys) {
  const auto key = leading_key(text);
  return key && keys.find(" " + std::string(*key) + " ") != string_view::npos;
}

std::optional<std::string> mend_object(string_view text, string_view keys) { return mender(text, keys).run(); }

}  // namespace kernlight::json
