#include "stream/steps.hpp"

#include "stream/bursts.hpp"
#include "stream/loops.hpp"
#include "stream/step_series.hpp"

namespace kernlight::stream {
namespace {

class step_finder {
 public:
  explicit step_finder(const input& file) : in_(file) {}

  step_plan run() {
    const auto landmarks =
        format::visitors{[&](const format::step_mark& mark) { add(step_landmarks::of(mark)); },
                         [&](const format::operator_call& call) {
                           if (const auto end = landmarks_.of(call, in_)) add(*end);
                         },
                         [&](const format::host_wait& wait) { tuning_.add(wait, in_.sites[wait.site]); }};
    const auto work = format::visitors{landmarks, [&](const format::launch& /*its time is noted*/) {},
                                       [&](const format::transfer& /*unused*/) { has_gpu_work_ = true; },
                                       [&](const format::kernel& kernel) {
                                         const call_pointer& call = in_.calls[kernel.call];
                                         loops_.add(kernel, in_.launched_at, call && call->is_trial());
                                         has_gpu_work_ = true;
                                         if (marks_tuning(kernel.name)) tuning_.add_marker(in_.launched_at);
                                       }};
    while (!loops_.is_full() && in_.skim_chunk(work)) {
    }
    while (!all_.empty() && in_.skim_chunk(landmarks)) {
    }
    step_plan plan = choose();
    if (in_.facts.process.overhead_ppm != 0) plan = find_bursts(in_.file, plan);
    plan.tuning = std::move(tuning_), plan.has_counters = in_.facts.has_counters();
    return plan;
  }

 private:
  using key = std::pair<step_source, u64>;

  void add(const step_end& end) { all_[{end.source, end.key}].add(end); }

  bool marks_tuning(u64 kernel_name) {
    if (kernel_name > format::max_names) return false;
    if (kernel_name >= markers_.size()) markers_.resize(kernel_name + 1);
    std::optional<bool>& known = markers_[kernel_name];
    if (!known) known = tuning_times::is_marker(in_.names[kernel_name].text);
    return *known;
  }

  // Of several optimizers, the one that steps most often, and then last.
  [[nodiscard]] const std::pair<const key, step_series>* best_of(step_source source) const {
    const std::pair<const key, step_series>* best = nullptr;
    for (const auto& each : all_) {
      const step_series& its = each.second;
      if (each.first.first == source &&
          (best == nullptr || std::tie(its.count, its.last) > std::tie(best->second.count, best->second.last)))
        best = &each;
    }
    return best;
  }

  step_plan choose() {
    using enum step_source;
    const auto *by_optimizer = best_of(optimizer), *by_profiler = best_of(profiler);
    // The profiler's ranges also say where the first step begins.
    if (by_optimizer != nullptr && by_profiler != nullptr &&
        (by_optimizer->second.count == by_profiler->second.count || by_optimizer->second.count == 1))
      by_optimizer = nullptr;
    for (const auto* each : {best_of(call), best_of(scope), by_optimizer, by_profiler}) {
      if (each != nullptr) return plan_of(each->first, each->second);
    }
    const auto anchor = loops_.find();
    if (!anchor) return {.has_gpu_work = has_gpu_work_};
    step_series rounds;
    for (const u64 time : anchor->times) rounds.add({.time = time});
    if (loops_.is_full()) rounds.last = ~u64{0};
    return plan_of({launches, anchor->key}, rounds);
  }

  [[nodiscard]] step_plan plan_of(key chosen, const step_series& ends) const {
    step_plan plan{chosen.first, chosen.second, ends.start, std::ranges::min(ends.first), ends.last, ends.warm_up()};
    plan.has_gpu_work = has_gpu_work_;
    if (plan.warm_up < ends.count)
      plan.steady = {plan.warm_up == 0 ? ends.start : ends.first[plan.warm_up - 1] + 1, ends.last};
    return plan;
  }

  context in_;
  step_landmarks landmarks_;
  loop_finder loops_;
  tuning_times tuning_;
  std::vector<std::optional<bool>> markers_;  // by name
  std::map<key, step_series> all_;
  bool has_gpu_work_ = false;
};

}  // namespace

step_end step_landmarks::of(const format::step_mark& mark) {
  if (mark.scope == 0) return {step_source::call, 0, 0, mark.time};
  return {step_source::scope, mark.scope, mark.time - std::min(mark.time, mark.duration), mark.time};
}

std::optional<step_end> step_landmarks::of(const format::operator_call& call, context& in) {
  const site& at = in.sites[call.site];
  const u64 end = call.start + call.duration;
  if (at.role != format::name_role::range) {
    if (at.optimizer == nullptr && !stepped_.empty() &&
        (at.range == nullptr || !at.range->text.starts_with("Optimizer.")))
      stepped_.clear();
    return std::nullopt;
  }
  if (at.text.starts_with("ProfilerStep#")) return step_end{step_source::profiler, 0, call.start, end};
  if (at.optimizer != &at || !stepped_.insert(call.site).second) return std::nullopt;
  return step_end{step_source::optimizer, call.site, 0, end};
}

step_plan find_steps(const input& file) { return step_finder(file).run(); }

}  // namespace kernlight::stream
