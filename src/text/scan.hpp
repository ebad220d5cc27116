// Small steps through text that a compiler wrote.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlight::text {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Without their ends.
inline std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

// What follows the first `mark`; nothing if there is none.
inline std::string_view after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

inline std::string_view before(std::string_view text, std::string_view mark) { return text.substr(0, text.find(mark)); }

// Whether it holds one of the words, which have a space between them.
inline bool has_any(std::string_view text, std::string_view words) {
  for (; !words.empty(); words = after(words, " ")) {
    if (text.find(before(words, " ")) != std::string_view::npos) return true;
  }
  return false;
}

// Between the first two quotation marks.
inline std::string_view quoted(std::string_view text) { return before(after(text, "\""), "\""); }

// Takes blanks and a number from the front.
inline std::optional<std::uint64_t> take_number(std::string_view& text, int base = 10) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

inline std::optional<std::uint64_t> leading_number(std::string_view text, int base = 10) {
  return take_number(text, base);
}

// `mark` and two hexadecimal digits, or three octal ones, stand for a byte.
inline std::string unescaped(std::string_view spelled, char mark, int base = 16) {
  const std::size_t digits = base == 16 ? 2 : 3;
  std::string plain;
  for (std::size_t at = 0; at < spelled.size(); ++at) {
    const auto byte = spelled[at] == mark ? leading_number(spelled.substr(at + 1, digits), base) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : spelled[at];
    if (byte) at += digits;
  }
  return plain;
}

inline std::optional<std::uint64_t> whole_number(std::string_view text) {
  const auto number = take_number(text);
  return text.empty() ? number : std::nullopt;
}

}  // namespace kernlight::text
