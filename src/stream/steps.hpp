// Where the steps of a recording end, and which of them are steady.
#pragma once

#include "stream/context.hpp"
#include "stream/loops.hpp"

namespace kernlight::stream {

using format::step_source;

struct step_end {
  step_source source = step_source::none;
  u64 key = 0;    // tells apart the scopes, the optimizers and the kernels
  u64 start = 0;  // of its step. 0: not known
  u64 time = 0;
};

struct step_plan {
  [[nodiscard]] bool has(const step_end& end) const {
    return !is_paced && end.source == source && end.key == key && end.time >= first_end && end.time <= last_end;
  }

  step_source source = step_source::none;
  u64 key = 0;
  u64 first_start = 0;  // 0: the first step cannot be told from the start of the program
  u64 first_end = 0, last_end = ~u64{0};
  u64 warm_up = 0;
  time_range steady;  // everything, if no step is steady
  bool has_gpu_work = false, has_counters = false;
  tuning_times tuning;

  // For a recording with a budget: the whole steps of each burst, and how many those are.
  std::vector<time_range> bursts;
  std::vector<u64> burst_steps;
  bool is_paced = false;  // it has a record of every step, and no landmark counts
  u64 step_cost_ns = 0;   // by which a traced step is longer
};

// Picks out the records that may end a step.
class step_landmarks {
 public:
  static step_end of(const format::step_mark& mark);
  std::optional<step_end> of(const format::operator_call& call, context& in);
  // Only the plan can say which kernel does. The visitor must take launches too.
  std::optional<step_end> of(const format::kernel& kernel, const step_plan& plan, const context& in) {
    if (plan.source != step_source::launches || kernel.launch <= latest_anchor_) return std::nullopt;
    const step_end end{plan.source, loop_finder::key_of(kernel), 0, in.launched_at};
    if (!plan.has(end)) return std::nullopt;
    latest_anchor_ = kernel.launch;
    return end;
  }

 private:
  u64 latest_anchor_ = 0;
  std::set<u64> stepped_;  // the sites of the optimizers that have stepped since the model last ran
};

// A pass of its own, which reads as little as it can. Throws std::runtime_error as `context` does.
step_plan find_steps(const input& file);

}  // namespace kernlight::stream
