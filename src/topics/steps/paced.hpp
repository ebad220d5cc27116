// The steps of a recording with a budget by the host's clock, whether they were traced or not.
#pragma once

#include <deque>

#include "stats/distribution.hpp"
#include "stream/steps.hpp"

namespace kernlight::topics {

using format::u64;

class paced_steps {
 public:
  struct step {
    u64 index = 0, start = 0;
    format::tracing tracing = format::tracing::none;
    format::host_wait longest;  // of its collections and compilations
    u64 held_ns = 0;            // by all of that one's cause
  };

  paced_steps(const stream::step_plan& plan, u64 from, std::size_t most_kept)
      : from_(std::max(plan.first_end, from)), cost_ns_(plan.step_cost_ns), most_kept_(most_kept) {}

  void add(const format::host_wait& wait);
  void add(const format::paced_step& given);

  // Of steady steps. Those that were traced count without what that has cost.
  stats::distribution durations;
  std::multimap<u64, step> slowest;
  u64 count = 0, before_steady = 0;

 private:
  u64 from_, cost_ns_;
  std::size_t most_kept_;
  std::deque<format::host_wait> waits_;
};

}  // namespace kernlight::topics
