#pragma once

#include <algorithm>
#include <vector>

namespace kernlight::stats {

// Appends, but before the few that start later, as the work of neighbouring streams often does. That saves most sorts.
template <class Timed>
[[gnu::always_inline]] inline void append_by_start(std::vector<Timed>& all, Timed next, std::size_t least_place = 0) {
  constexpr std::size_t most_passed = 32;
  std::size_t at = all.size();
  all.emplace_back() = next;
  least_place = std::max(least_place, at - std::min(at, most_passed));
  if (at == least_place || all[at - 1].start <= next.start || all[least_place].start > next.start) return;
  for (; all[at - 1].start > next.start; --at) all[at] = all[at - 1];
  all[at] = next;
}

}  // namespace kernlight::stats
