#include "record/clock.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace kernlight::record {
namespace {

// Ticks are converted within a few collections of being read, and each collection adds few anchors.
constexpr std::size_t kept_anchors = 4096;

}  // namespace

bool kernel_uses_tsc() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  return source == "tsc";
}

tick_converter::tick_converter() {
  [[maybe_unused]] static const bool chosen = ticks_are_tsc = kernel_uses_tsc();
  anchors_.push_back(read_both());
}

// The tightest of a few tries, in case the thread is interrupted between the reads.
tick_converter::anchor tick_converter::read_both() {
  anchor best;
  u64 best_spread = ~u64{0};
  for (int attempt = 0; attempt < 4; ++attempt) {
    const u64 before = now_ticks();
    const u64 ns = now_ns();
    const u64 spread = now_ticks() - before;
    if (spread < best_spread) {
      best_spread = spread;
      best = {before + spread / 2, ns};
    }
  }
  return best;
}

[[gnu::noinline]] u64 tick_converter::select_segment(u64 ticks) {
  if (!ticks_are_tsc) {
    width_ = 0;
    return ticks;
  }
  if (ticks >= anchors_.back().ticks) {
    const anchor now = read_both();
    if (now.ticks > anchors_.back().ticks) anchors_.push_back(now);
    if (anchors_.size() > kept_anchors) anchors_.pop_front();
  }
  const auto after =
      std::partition_point(anchors_.begin(), anchors_.end(), [&](const anchor& each) { return each.ticks <= ticks; });
  if (after == anchors_.end()) return anchors_.back().ns;
  if (after == anchors_.begin()) return anchors_.front().ns;
  from_ = *(after - 1);
  width_ = after->ticks - from_.ticks;
  ns_per_tick_ = static_cast<double>(after->ns - from_.ns) / static_cast<double>(width_);
  return interpolate(ticks);
}

}  // namespace kernlight::record
