// When a session with a budget traces: some of its steps or, while it has none, stretches of time.
#pragma once

#include <optional>

#include "record/budget.hpp"
#include "record/step_ends.hpp"

namespace kernlight::record {

class bursts {
 public:
  static constexpr u64 tick_ns = 50'000'000;

  bursts(u64 overhead_ppm, bool is_rank);

  struct circumstances {
    u64 now = 0;
    bool may_trace = false;  // the session is active, and within its duration
    bool lingers = false;    // CUPTI is still on after the last burst
  };
  // Nothing if it ends no step.
  std::optional<format::paced_step> end_step(format::step_source source, u64 key, const circumstances& given);
  void tick(const circumstances& given, bool cuda_has_started);
  // Time in which it may not trace earns no budget.
  void follow_activity(const circumstances& given);
  // The session is paused or ends.
  void interrupt(u64 now);
  // Time that has just gone into switching, and the part of it in which the GPU did the program's work.
  void add_switching(u64 ns, u64 waited_ns = 0);

  [[nodiscard]] bool is_on() const { return left_ > 0; }
  [[nodiscard]] bool goes_by_steps() const { return goes_by_steps_; }
  [[nodiscard]] u64 usual_step_ns() const { return static_cast<u64>(of_steps_.usual_ns()); }
  // Whether `cost` has changed since this was last asked.
  bool take_news() { return std::exchange(has_news_, false); }
  void ask_for_news() { has_news_ = true; }
  [[nodiscard]] format::overhead cost(u64 now) const;

 private:
  void advance(budget& its, u64 next, u64 ns, const circumstances& given);
  void end_burst(u64 now);
  [[nodiscard]] u64 inactive_until(u64 now) const;

  step_picker picker_;
  budget of_steps_, of_time_;
  bool goes_by_steps_ = false, cuda_has_started_ = false, has_news_ = false;
  u64 steps_ = 0, step_start_ = 0, last_step_end_ = 0, switching_ns_ = 0;
  u64 tick_ = 0, tick_start_ = 0;
  u64 length_ = 0, left_ = 0;  // of the burst. The second counts its lead-in too
  u64 began_ = 0, traced_ns_ = 0;
  u64 inactive_ns_ = 0, inactive_since_ = 0;  // the second is 0 while it may trace
};

}  // namespace kernlight::record
