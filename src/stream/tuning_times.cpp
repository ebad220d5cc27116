#include "stream/tuning_times.hpp"

#include <algorithm>

#include "text/scan.hpp"

namespace kernlight::stream {

void tuning_times::add(const format::host_wait& wait, const site& at) {
  if (wait.cause == format::wait_cause::synchronization && at.is_in_aten() && text::has_any(at.op->text, "convolution"))
    extend({{wait.start, wait.start + wait.duration}, at.op->id}, 1'000'000'000);
}

bool tuning_times::is_marker(std::string_view kernel) {
  return text::has_any(kernel,
                       "redzone_ RedzoneAllocator RedzoneChecker DelayKernel RepeatBufferKernel xla_fp_comparison");
}

void tuning_times::extend(stretch seen, u64 longest_gap_ns) {
  constexpr std::size_t most = 1U << 18;
  stretch* last = stretches_.empty() ? nullptr : &stretches_.back();
  if (last != nullptr && seen.time.start < last->time.start) return;
  if (last != nullptr && last->op == seen.op && seen.time.start <= last->time.end + longest_gap_ns) {
    last->time.end = std::max(last->time.end, seen.time.end);
  } else if (stretches_.size() < most) {
    stretches_.push_back(seen);
  }
}

bool tuning_times::has(u64 time, const site& at) const {
  const auto next = std::ranges::upper_bound(stretches_, time, {}, [](const stretch& it) { return it.time.start; });
  if (next == stretches_.begin()) return false;
  const stretch& found = *std::prev(next);
  return found.time.has(time) && (found.op == 0 || (at.op != nullptr && at.op->id == found.op));
}

}  // namespace kernlight::stream
