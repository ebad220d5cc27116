#include "record/bursts.hpp"

namespace kernlight::record {

bursts::bursts(u64 overhead_ppm, bool is_rank)
    : of_steps_({static_cast<double>(overhead_ppm) / 1e6, is_rank, true}),
      of_time_({static_cast<double>(overhead_ppm) / 1e6, is_rank, false}) {}

std::optional<format::paced_step> bursts::end_step(format::step_source source, u64 key, const circumstances& given) {
  if (!picker_.ends_step(source, key)) return std::nullopt;
  // An optimizer is known by its second step.
  if (steps_ == 0 && source == format::step_source::optimizer) ++steps_;
  if (!goes_by_steps_) interrupt(given.now);
  goes_by_steps_ = true;
  const u64 wall_ns = step_start_ == 0 ? 0 : given.now - std::min(given.now, step_start_);
  format::paced_step step{steps_++, given.now, wall_ns - std::min(wall_ns, std::exchange(switching_ns_, 0))};
  step.source = source;
  if (is_on()) step.tracing = left_ > length_ ? format::tracing::lead_in : format::tracing::whole;
  advance(of_steps_, steps_, wall_ns, given);
  last_step_end_ = given.now;
  step_start_ = given.may_trace ? given.now : 0;
  return step;
}

// Ticks are those of the wall clock, which the ranks of a job share.
void bursts::tick(const circumstances& given, bool cuda_has_started) {
  constexpr u64 least_silence_ns = 2'000'000'000, unknown_step_ns = 3'000'000'000;
  const u64 usual = usual_step_ns() == 0 ? unknown_step_ns : usual_step_ns();
  if (goes_by_steps_ && given.now - std::min(given.now, last_step_end_) > std::max(least_silence_ns, 20 * usual)) {
    const u64 start = step_start_;
    interrupt(given.now);
    step_start_ = start;
    goes_by_steps_ = false;
  }
  // What ran before CUDA says nothing of what follows.
  if (cuda_has_started && !std::exchange(cuda_has_started_, true) && !goes_by_steps_) {
    interrupt(given.now);
    of_time_.begin_anew();
  }
  const u64 present = now_ns(CLOCK_REALTIME) / tick_ns;
  if (goes_by_steps_ || present == tick_) return;
  // The thread that ticks may have slept through one.
  if (present - tick_ == 2 && !is_on()) advance(of_time_, present - 1, 0, given);
  tick_ = present;
  advance(of_time_, tick_, tick_start_ == 0 ? 0 : given.now - tick_start_, given);
  tick_start_ = given.may_trace ? given.now : 0;
}

void bursts::advance(budget& its, u64 next, u64 ns, const circumstances& given) {
  using enum budget::activity;
  if (ns != 0) its.add_step(ns, is_on() ? traced : given.lingers ? aftermath : untraced);
  has_news_ = has_news_ || its.has_new_measurement();
  if (left_ > 1 && given.may_trace) {
    --left_;
  } else if (is_on()) {
    end_burst(given.now);
  } else if (const u64 length = given.may_trace ? its.begin_burst(next) : 0; length > 0) {
    length_ = length, left_ = length + 1;
    began_ = given.now;
  }
}

void bursts::end_burst(u64 now) {
  if (std::exchange(left_, 0) == 0) return;
  traced_ns_ += now - std::min(now, began_);
  has_news_ = true;
}

u64 bursts::inactive_until(u64 now) const {
  return inactive_ns_ + (inactive_since_ == 0 ? 0 : now - std::min(now, inactive_since_));
}

void bursts::follow_activity(const circumstances& given) {
  if (given.may_trace == (inactive_since_ == 0)) return;
  inactive_ns_ = inactive_until(given.now);
  inactive_since_ = given.may_trace ? 0 : given.now;
  has_news_ = true;
}

void bursts::interrupt(u64 now) {
  end_burst(now);
  step_start_ = tick_start_ = 0;
}

void bursts::add_switching(u64 ns, u64 waited_ns) {
  const u64 own_ns = ns - std::min(ns, waited_ns);
  (goes_by_steps_ ? of_steps_ : of_time_).add_switching(own_ns);
  switching_ns_ += ns;
  if (is_on()) began_ += ns;
}

format::overhead bursts::cost(u64 now) const {
  return {now,
          of_steps_.bursts() + of_time_.bursts(),
          traced_ns_,
          of_steps_.spent_ns(),
          of_time_.spent_ns(),
          static_cast<u64>(of_steps_.step_cost_ns()),
          inactive_since_ == 0 ? 0 : format::overhead::is_inactive,
          inactive_until(now)};
}

}  // namespace kernlight::record
