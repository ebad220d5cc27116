#include "stream/bursts.hpp"

#include <span>

#include "stream/loops.hpp"
#include "stream/step_series.hpp"

namespace kernlight::stream {
namespace {

class burst_finder {
 public:
  burst_finder(const input& file, const step_plan& by_landmarks)
      : in_(file),
        anchor_(by_landmarks.source == step_source::launches ? std::optional(by_landmarks.key) : std::nullopt) {
    paced_.has_gpu_work = by_landmarks.has_gpu_work;
  }

  step_plan run() {
    const auto marks = format::visitors{[&](const format::paced_step& step) { add(step); },
                                        [&](const format::overhead& cost) { paced_.step_cost_ns = cost.step_cost; },
                                        [&](const format::pause& pause) { pauses_.push_back(pause.start); }};
    const auto work = format::visitors{marks, [&](const format::launch& /*its time is noted*/) {},
                                       [&](const format::kernel& kernel) {
                                         if (loop_finder::key_of(kernel) != anchor_ || kernel.launch <= anchor_launch_)
                                           return;
                                         anchor_launch_ = kernel.launch;
                                         anchors_.push_back(in_.launched_at);
                                       }};
    while (anchor_ ? in_.skim_chunk(work) : in_.skim_chunk(marks)) {
    }
    step_plan by_launches = plan_of_anchors();
    return whole_.empty() && !by_launches.bursts.empty() ? by_launches : plan_of_steps();
  }

 private:
  void add(const format::paced_step& step) {
    if (step.tracing == format::tracing::whole && ends_.count > 0 && step.index == latest_index_ + 1)
      whole_.push_back({ends_.last + 1, step.end});
    ends_.add({.time = step.end});
    latest_index_ = step.index;
    paced_.source = step.source, paced_.key = step.scope;
  }

  step_plan plan_of_steps() {
    if (ends_.count == 0) return paced_;
    paced_.is_paced = true;
    paced_.warm_up = std::min(ends_.warm_up(), ends_.count);
    const time_range steady{ends_.first[paced_.warm_up - 1] + 1, ends_.last};
    paced_.first_end = steady.start;
    for (const time_range& step : whole_) {
      if (step.start < steady.start) continue;
      if (paced_.bursts.empty() || paced_.bursts.back().end + 1 != step.start)
        paced_.bursts.push_back(step), paced_.burst_steps.push_back(0);
      paced_.bursts.back().end = step.end;
      ++paced_.burst_steps.back();
    }
    if (!paced_.bursts.empty()) paced_.steady = steady;
    return paced_;
  }

  // The first whole round of a burst is its lead-in.
  step_plan plan_of_anchors() {
    step_plan plan{.source = step_source::launches, .key = anchor_.value_or(0), .has_gpu_work = true};
    pauses_.push_back(~u64{0});
    std::ranges::sort(pauses_), std::ranges::sort(anchors_);
    auto first = anchors_.begin();
    for (const u64 pause : pauses_) {
      const std::span rounds(first, std::upper_bound(first, anchors_.end(), pause));
      first += std::ssize(rounds);
      if (rounds.size() < 3) continue;
      plan.bursts.push_back({rounds[1] + 1, rounds.back()});
      plan.burst_steps.push_back(rounds.size() - 2);
    }
    if (!plan.bursts.empty()) plan.steady = {plan.bursts.front().start, plan.bursts.back().end};
    return plan;
  }

  context in_;
  std::optional<u64> anchor_;
  step_plan paced_;
  step_series ends_;
  u64 latest_index_ = 0, anchor_launch_ = 0;
  std::vector<time_range> whole_;
  std::vector<u64> pauses_, anchors_;
};

}  // namespace

step_plan find_bursts(const input& file, const step_plan& by_landmarks) {
  return burst_finder(file, by_landmarks).run();
}

}  // namespace kernlight::stream
