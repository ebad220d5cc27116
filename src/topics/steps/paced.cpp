#include "topics/steps/paced.hpp"

namespace kernlight::topics {

void paced_steps::add(const format::host_wait& wait) {
  constexpr std::size_t most_waits = 1U << 16;
  if (!wait.is_cheap_to_note()) return;
  if (waits_.size() == most_waits) waits_.pop_front();
  waits_.push_back(wait);
}

void paced_steps::add(const format::paced_step& given) {
  step made{given.index, given.end - std::min(given.end, given.duration), given.tracing};
  std::map<format::wait_cause, u64> held;
  for (; !waits_.empty() && waits_.front().start <= given.end; waits_.pop_front()) {
    const format::host_wait& wait = waits_.front();
    if (wait.start + wait.duration < made.start) continue;
    held[wait.cause] += wait.duration;
    if (wait.duration > made.longest.duration) made.longest = wait;
  }
  made.held_ns = held[made.longest.cause];
  // An optimizer is known by its second step, so its first has no record.
  count += given.index == 1 && given.source == format::step_source::optimizer ? 2 : 1;
  if (given.end < from_) before_steady = count;
  if (given.end < from_ || given.duration == 0) return;
  const u64 ns = given.duration - (given.tracing == format::tracing::none ? 0 : std::min(cost_ns_, given.duration / 2));
  durations.add(ns);
  if (slowest.size() < most_kept_ || ns > slowest.begin()->first) slowest.emplace(ns, made);
  if (slowest.size() > most_kept_) slowest.erase(slowest.begin());
}

}  // namespace kernlight::topics
