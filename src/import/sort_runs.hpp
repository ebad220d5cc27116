#pragma once

#include <algorithm>
#include <vector>

namespace kernlight::importers {

// A stable sort that leaves alone what is in place. A trace has long runs in order, one for each thread or stream.
void sort_runs(auto& all, const auto& is_before) {
  const auto last = all.end();
  std::vector bounds{all.begin()};
  while (bounds.back() != last) {
    constexpr std::ptrdiff_t least_run = 256;
    const auto& begin = bounds.back();
    auto end = std::is_sorted_until(begin, last, is_before);
    if (end - begin < least_run) {
      end = begin + std::min(least_run, last - begin);
      std::stable_sort(begin, end, is_before);
    }
    bounds.push_back(end);
  }
  const std::size_t runs = bounds.size() - 1;
  for (std::size_t width = 1; width < runs; width *= 2) {
    for (std::size_t at = 0; at + width < runs; at += 2 * width) {
      const auto& middle = bounds[at + width];
      const auto begin = std::upper_bound(bounds[at], middle, *middle, is_before);
      const auto end = std::lower_bound(middle, bounds[std::min(runs, at + 2 * width)], middle[-1], is_before);
      std::inplace_merge(begin, middle, end, is_before);
    }
  }
}

}  // namespace kernlight::importers
