#include "topics/steps/slow_clocks.hpp"

namespace kernlight::topics {

void slow_clocks::add(const format::device_reading& reading) {
  constexpr std::size_t most_throttled = 4096;
  if (reading.clock_khz == 0 || (reading.reasons & format::device_reading::idle) != 0 ||
      reading.device >= format::max_devices)
    return;
  busy_khz_[reading.device].add(reading.clock_khz);
  if (reading.throttling() != 0) throttled_.emplace(reading.clock_khz, reading);
  if (throttled_.size() > most_throttled) throttled_.erase(std::prev(throttled_.end()));
}

void slow_clocks::explain(u64 start, slow_step& step) const {
  constexpr u64 near_ns = 150'000'000;  // a little more than half the time between readings
  if (step.is_traced && step.cause.kind != part::compute) return;
  if (!step.is_traced && step.cause.kind != part::other) return;
  const auto found = std::ranges::find_if(throttled_, [&](const auto& each) {
    return each.second.time + near_ns >= start && each.second.time <= start + step.duration_ns + near_ns;
  });
  if (found == throttled_.end()) return;
  const format::device_reading& lowest = found->second;
  const u64 usual_khz = busy_khz_.at(lowest.device).percentile(50).value_or(0);
  if (stats::scaled(step.duration_ns, 1 - stats::ratio(lowest.clock_khz, usual_khz)) < step.excess_ns / 2) return;
  step.cause = {part::compute};
  step.throttling = lowest.throttling(), step.clock_khz = lowest.clock_khz;
}

}  // namespace kernlight::topics
