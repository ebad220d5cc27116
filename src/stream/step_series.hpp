#pragma once

#include <algorithm>

#include "stream/steps.hpp"

namespace kernlight::stream {

// The ends that one landmark gives.
struct step_series {
  void add(const step_end& end) {
    constexpr std::size_t most_kept = 64;
    if (count++ == 0) start = end.start;
    if (first.size() < most_kept) first.push_back(end.time);
    last = std::max(last, end.time);
  }

  // The first steps that take half as long again as the usual one, and one that holds the program's start.
  [[nodiscard]] u64 warm_up() const {
    std::vector<u64> lengths(first.size());
    for (std::size_t at = 0; at < first.size(); ++at)
      lengths[at] = first[at] - std::min(first[at], at == 0 ? start : first[at - 1]);
    std::size_t warm = start == 0 ? 1 : 0;
    std::vector<u64> ranked(lengths.begin() + static_cast<std::ptrdiff_t>(warm), lengths.end());
    if (ranked.empty()) return warm;
    std::ranges::sort(ranked);
    const u64 usual = ranked[(ranked.size() - 1) / 2];
    const auto is_long = [&](std::size_t at) { return at < lengths.size() && lengths[at] > usual + usual / 2; };
    // torch.compile captures its graphs in the third step.
    if (is_long(2) && count >= 10) warm = 3;
    while (warm + 1 < lengths.size() && is_long(warm)) ++warm;
    return warm;
  }

  u64 count = 0, start = 0, last = 0;
  std::vector<u64> first;
};

}  // namespace kernlight::stream
