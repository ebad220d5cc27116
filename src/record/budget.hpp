// The arithmetic of `--overhead`: what bursts have cost, and at which steps the next ones begin.
#pragma once

#include <deque>

#include "record/clock.hpp"

namespace kernlight::record {

// Whether a burst begins at that step, if one does in every `period` steps.
//
// In each aligned group of 2^k steps, a hash picks one of the two that its halves have picked. So the choice is evenly
// spread, has no rhythm, is the same in every process, and for a longer period is a part of that for a shorter.
bool is_chosen(u64 step, double period);

class budget {
 public:
  struct terms {
    double allowed = 0;
    // Ranks round their periods to powers of two, so that small differences in their clocks change nothing.
    bool is_rank = false;
    // Otherwise its steps are ticks of the clock, which say nothing of the cost.
    bool has_real_steps = true;
  };
  // A step is `aftermath` while CUPTI lingers after a burst.
  enum class activity : std::uint8_t { untraced, traced, aftermath };

  explicit budget(terms given) : terms_(given) {}

  // `ns` is wall time, switching included.
  void add_step(u64 ns, activity doing);
  void add_switching(u64 ns) { latest_.switching_ns += ns; }
  // How many steps to trace from this one on, after one of lead-in, or 0. It counts as begun.
  u64 begin_burst(u64 step);
  // The next burst comes as early as the first did.
  void begin_anew() { is_due_ = true, gap_steps_ = gap_ns_ = 0; }

  [[nodiscard]] u64 bursts() const { return bursts_; }
  [[nodiscard]] u64 spent_ns() const;
  [[nodiscard]] double step_cost_ns() const;
  // The mean of recent untraced steps. 0 before the first.
  [[nodiscard]] double usual_ns() const { return usual_ns_; }
  // The latest burst has just got its baseline.
  [[nodiscard]] bool has_new_measurement() const { return gap_steps_ == least_gap; }

 private:
  static constexpr u64 least_gap = 8;

  // A burst with the steps after it in which the GPU's queue fills again. Over both, the depth of that queue cancels.
  struct episode {
    u64 steps = 0, ns = 0, costly_steps = 0, switching_ns = 0;
  };

  [[nodiscard]] double latest_step_cost_ns() const;
  [[nodiscard]] double least_period() const;
  [[nodiscard]] u64 next_length() const;
  [[nodiscard]] bool has_baseline(u64 step) const;
  [[nodiscard]] bool affords(u64 step, u64 length) const;

  terms terms_;
  episode latest_;
  std::deque<double> step_costs_;  // of the bursts before the latest
  u64 bursts_ = 0, length_ = 0, refilling_ = 0, gap_steps_ = 0, gap_ns_ = 0;
  u64 elapsed_ns_ = 0, earlier_ns_ = 0;  // the second is what the bursts before the latest have cost
  double usual_ns_ = 0;
  bool is_due_ = true;  // whatever it costs, so that a short run has one
};

}  // namespace kernlight::record
