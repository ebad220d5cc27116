#include "text/escape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/utf8.hpp"

namespace kernlight::text {
namespace {

bool steers_a_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string spell_out(std::string_view text, std::string_view kept_controls) {
  std::string out;
  while (!text.empty()) {
    const auto [code, size, valid] = first_character(text);
    if (valid && (!steers_a_terminal(code) || kept_controls.find(text[0]) != std::string_view::npos)) {
      out += text.substr(0, size);
    } else if (code == '\n' || code == '\t' || code == '\r') {
      out += code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r";
    } else {
      const auto number = static_cast<std::uint32_t>(code);
      out += size == 1 ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
    }
    text.remove_prefix(size);
  }
  return out;
}

std::size_t offset_of_character(std::string_view text, std::size_t index) {
  std::size_t at = 0;
  for (; index > 0; --index) at += first_character(text.substr(at)).size;
  return at;
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=./,:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

std::string for_terminal(std::string_view text) { return spell_out(text, ""); }

std::string for_terminal(std::string_view text, std::size_t width) {
  constexpr std::string_view gap = "...";
  std::string line = for_terminal(text);
  const std::size_t characters = length(line);
  if (characters <= width || width <= gap.size()) return line;
  const std::size_t tail = (width - gap.size()) / 4;
  const std::size_t from = offset_of_character(line, width - gap.size() - tail);
  return line.replace(from, offset_of_character(line, characters - tail) - from, gap);
}

void append_json(std::string& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const auto [code, size, valid] = first_character(text);
    if (!valid) {
      out += fmt::format("\\\\x{:02x}", static_cast<std::uint32_t>(code));
    } else if (steers_a_terminal(code)) {
      out += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code));
    } else {
      if (code == '"' || code == '\\') out += '\\';
      out += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  out += '"';
}

std::string for_csv(std::string_view text) {
  std::string field = spell_out(text, "\n");
  const std::size_t first = field.find_first_not_of(" \n");
  if (first != std::string::npos && std::string_view("=+-@").find(field[first]) != std::string_view::npos) {
    field.insert(0, 1, '\'');
  }
  // Some locales split at semicolons, and what follows one could be a formula too.
  if (field.find_first_of(",;\"\n") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char c : field) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string for_shell(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ").append(shell_word(word));
  return line;
}

std::size_t length(std::string_view text) {
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; }));
}

}  // namespace kernlight::text
