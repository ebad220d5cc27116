#pragma once

#include <set>
#include <span>
#include <vector>

#include "stats/busy_time.hpp"
#include "stream/inputs.hpp"
#include "stream/paths.hpp"

namespace kernlight::topics {

using format::u64;

// Adds to each scope the time for which a GPU had nothing to do while the scope was open on a launching thread.
//
// Gaps are known only once `busy_time` retires them, so the latest scopes are kept. Of too many, the shorter half is
// forgotten, which leaves their time to the scopes around them.
class idle_time {
 public:
  struct occurrence {
    u64 thread, start, end;
    std::size_t node;
  };

  idle_time(stream::by_node<u64>& sums, stream::by_node<u64>& steady_sums, stream::time_range steady)
      : sums_(sums), steady_sums_(steady_sums), steady_(steady) {}

  void add_launcher(u64 thread) {
    if (thread != latest_launcher_) launchers_.insert(latest_launcher_ = thread);
  }
  void add(const occurrence& scope) {
    if (scope.end - scope.start >= stats::busy_time::least_gap_ns) keep(scope);
  }
  // The gaps are in order.
  void blame(std::span<const stats::busy_time::interval> gaps, const std::vector<occurrence>& still_open);

 private:
  void keep(const occurrence& scope);

  stream::by_node<u64>&sums_, &steady_sums_;
  stream::time_range steady_;
  std::vector<occurrence> scopes_;
  std::set<u64> launchers_;
  u64 latest_launcher_ = ~u64{0};
};

}  // namespace kernlight::topics
