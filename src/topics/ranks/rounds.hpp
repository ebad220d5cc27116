// Sets the ranks of one group side by side, step by step.
//
// All wait in their collectives for the last. So a rank is late by as much as it spends less in communication that
// nothing overlaps. Sums of the waits in single collectives would count one delay again for each that follows it.
#pragma once

#include "topics/collectives/channels.hpp"
#include "topics/ranks/workload.hpp"

namespace kernlight::topics {

// In less time than this, a difference in speed may be the scheduler's doing.
inline constexpr u64 brief_run_ns = 5'000'000'000;

// A round in which a rank was late, against the median of the others.
struct late_round {
  float ns = 0;
  float cause_ns = 0;  // by which that part of its budget is over the median rank's. No other is further
  part cause = part::other;
};
using late_rounds = std::vector<late_round>;

struct group_rounds {
  struct member {
    late_rounds late;
    late_rounds behind;     // those, and the rounds in which it is late by too little to count alone
    late_rounds last;       // the late ones in which no other was later
    double arrival_ns = 0;  // by which it began collectives after the median rank, summed
    std::size_t peer = 0;   // a member that was the median
  };

  // A round is a step, or where there are none a collective.
  bool are_steps = false;
  u64 count = 0;
  double total_ns = 0;
  double tolerance = 0;                    // the share of a round by which equal ranks may differ
  double exposed_ns = 0, transfer_ns = 0;  // of the mean rank, and of the last
  std::vector<member> members;
};

group_rounds compare_rounds(const channel& group, const call_tables& tables, const std::vector<rank_budget>& budgets,
                            const std::vector<workload>& work, bool has_gpu);

}  // namespace kernlight::topics
