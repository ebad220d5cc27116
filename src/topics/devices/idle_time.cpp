#include "topics/devices/idle_time.hpp"

#include <algorithm>
#include <utility>

namespace kernlight::topics {

void idle_time::keep(const occurrence& scope) {
  constexpr std::ptrdiff_t most_scopes = 1 << 17;
  stats::make_room(scopes_, most_scopes);
  scopes_.push_back(scope);
  if (std::ssize(scopes_) < most_scopes) return;
  std::nth_element(scopes_.begin(), scopes_.begin() + most_scopes / 2, scopes_.end(),
                   [](const occurrence& a, const occurrence& b) { return a.end - a.start > b.end - b.start; });
  scopes_.resize(most_scopes / 2);
}

void idle_time::blame(std::span<const stats::busy_time::interval> gaps, const std::vector<occurrence>& still_open) {
  if (gaps.empty()) return;
  std::vector<u64> before{0};
  before.reserve(gaps.size() + 1);
  for (const auto [start, end] : gaps) before.push_back(before.back() + end - start);
  const auto idle_until = [&](u64 time) {
    const auto next = std::partition_point(gaps.begin(), gaps.end(), [&](const auto& gap) { return gap.end <= time; });
    return before[static_cast<std::size_t>(next - gaps.begin())] +
           (next == gaps.end() ? 0 : time - std::min(time, next->start));
  };
  const auto add = [&](std::size_t node, u64 start, u64 end) {
    sums_[node] += idle_until(end) - idle_until(start);
    const auto steady = [&](u64 time) { return std::max(steady_.start, std::min(time, steady_.end)); };
    steady_sums_[node] += idle_until(steady(end)) - idle_until(steady(start));
  };
  add(0, 0, ~u64{0});
  for (const auto* some : {&std::as_const(scopes_), &still_open}) {
    for (const occurrence& each : *some) {
      if (each.node != 0 && launchers_.contains(each.thread)) add(each.node, each.start, each.end);
    }
  }
  std::erase_if(scopes_, [&](const occurrence& each) { return each.end < gaps.front().start; });
}

}  // namespace kernlight::topics
