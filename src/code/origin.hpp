#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kernlight::code {

inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Such as "train.py:48", or with words "aten::item at train.py:48". Without a file, the words alone.
inline std::string at_line(std::string words, std::string_view file, std::uint64_t line) {
  if (file.empty()) return words;
  return words.append(words.empty() ? "" : " at ").append(base_name(file)).append(":").append(std::to_string(line));
}

struct source_line {
  std::string file;
  std::uint64_t line = 0;
  [[nodiscard]] std::string label() const { return at_line("", file, line); }
  auto operator<=>(const source_line&) const = default;
};

// The line that some code came from, then the calls through which it was inlined, outwards.
using origin = std::vector<source_line>;
inline constexpr std::size_t deepest_origin = 64;

// In Triton, PyTorch or the CUDA toolkit.
inline bool is_in_library(const source_line& place) {
  const auto has = [&](std::string_view part) { return place.file.find(part) != std::string::npos; };
  return has("/triton/language/") || has("/triton/experimental/") || has("/torch/_inductor/runtime/") ||
         has("-linux/include/") || has("/bin/../include/") || has("/bin/..//include/") || has("/include/c++/");
}

// The innermost that is not in a library, or else the outermost. Null if none is known.
inline const source_line* users_line(const origin& from) {
  for (const source_line& each : from) {
    if (each.line != 0 && !is_in_library(each)) return &each;
  }
  return from.empty() || from.back().line == 0 ? nullptr : &from.back();
}

}  // namespace kernlight::code
