#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "format/value.hpp"
#include "json/text_stream.hpp"

namespace kernlight::json {

// Pulls JSON from a stream of any length. Every member throws `fault`.
class reader {
 public:
  // It says what is wrong, and at which byte.
  struct fault : std::runtime_error {
    explicit fault(const std::string& what, bool is_at_end = false) : runtime_error(what), is_cut(is_at_end) {}
    bool is_cut;
  };
  static constexpr std::size_t longest_token = 16U << 20;

  reader(text_stream& text, unsigned deepest) : text_(text), room_(deepest), deepest_(deepest) { point_at_window(); }

  // The first character of the next value, or 0 at the end.
  char peek() {
    while (true) {
      const char* next = at_;
      while (is_blank(*next)) ++next;  // the window ends in a 0
      const char first = *next;
      at_ = next;
      if (first != '\0') [[likely]]
        return first;
      if (next != end_) return '?';
      if (!refill()) return '\0';
    }
  }

  // A value of another type is skipped. The callback must read one value; the key lasts until it does.
  void object(auto&& on_member) {
    nest('{', '}', [&] { on_member(key()); });
  }
  void array(auto&& on_element) { nest('[', ']', on_element); }
  void skip() { peek() == '{' || *at_ == '[' ? skip_nested() : void(scalar()); }

  // For a caller that walks an object or array itself, and goes on after a fault.
  bool take(char letter) {
    if (peek() != letter) return false;
    ++at_;
    return true;
  }
  std::string_view key() {
    if (peek() != '"') fail("a key");
    std::string_view found = quoted();
    if (*at_ != ':') [[unlikely]] {
      found = key_ = found;
      if (peek() != ':') fail("a colon");
    }
    ++at_;
    return found;
  }
  void mark() { peek(), mark_ = at_, marked_room_ = room_; }
  // Goes to the first `{` or `"` after the mark for which `is_there(letter, text)`, or to the end. `letter` is the last
  // before it that is no blank. Returns the text from the mark on, or nothing if that is over 1 MiB.
  std::string resume_where(const std::function<bool(char, std::string_view)>& is_there);

  // A string's content, or the spelling of a number or word. Empty for an object or array. It lasts until the next
  // call.
  std::string_view scalar();
  // These take numbers in strings too.
  std::optional<std::int64_t> integer();
  // Exact, where a double would lose the last digits.
  std::optional<std::int64_t> microseconds_as_ns();

  // Python's NaN and Infinity, and integers of more than 64 bits, each become a text.
  format::value value();

  [[noreturn, gnu::noinline]] void fail(std::string_view expected);

 private:
  static constexpr std::size_t longest_marked = 1U << 20;

  static bool is_blank(char letter) { return static_cast<unsigned char>(letter - 1) < ' '; }

  void nest(char open, char close, auto&& each) {
    if (peek() != open) return skip();
    if (room_-- == 0) fail_nesting();
    ++at_;
    if (peek() != close) {
      for (each(); peek() == ','; each()) ++at_;
      if (peek() != close) fail(open == '{' ? "a comma or }" : "a comma or ]");
    }
    ++at_;
    ++room_;
  }

  [[gnu::noinline]] void skip_nested();
  std::string_view quoted();
  [[gnu::noinline]] std::string_view quoted_slowly();
  std::string_view unescape(std::string_view spelled);
  std::string_view word();
  void point_at_window();
  // Keeps what begins at `at_`, or at a mark that is near.
  [[gnu::noinline]] bool refill();
  [[noreturn, gnu::noinline]] void fail_nesting();
  [[nodiscard]] std::uint64_t position() const;

  text_stream& text_;
  const char *at_ = nullptr, *end_ = nullptr, *mark_ = nullptr;
  unsigned room_, deepest_, marked_room_ = 0;
  std::string key_, unescaped_;
};

// Null if it is not JSON, or is nested deeper than a value may be.
format::value parse(std::string_view whole);

}  // namespace kernlight::json
