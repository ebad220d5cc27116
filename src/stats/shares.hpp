#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace kernlight::stats {

inline double ratio(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

inline std::optional<double> share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? std::nullopt : std::optional(ratio(part, whole));
}

// Rounded. The share is taken to lie between 0 and 1.
inline std::uint64_t scaled(std::uint64_t whole, double share) {
  return static_cast<std::uint64_t>(std::clamp(static_cast<double>(whole) * std::min(share, 1.0) + 0.5, 0.0, 0x1p63));
}

}  // namespace kernlight::stats
