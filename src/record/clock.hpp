// A recording's times are nanoseconds of CLOCK_MONOTONIC. The hot path reads cheaper ticks, which the
// writer thread converts.
#pragma once

#include <cstdint>
#include <ctime>
#include <deque>

namespace kernlight::record {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline u64 now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<u64>(time.tv_sec) * 1'000'000'000 + static_cast<u64>(time.tv_nsec);
}

// True if the kernel itself keeps time by the TSC, which shows that it is steady and equal on all cores.
bool kernel_uses_tsc();

// Set by the first `tick_converter`, which exists before anything reads ticks.
inline bool ticks_are_tsc = false;

inline u64 now_ticks() {
#ifdef __x86_64__
  if (ticks_are_tsc) [[likely]]
    return __builtin_ia32_rdtsc();
#endif
  return now_ns();
}

// Interpolates between readings of both clocks. It never extrapolates forward, so it follows NTP's
// slewing and a later tick never gets an earlier time.
class tick_converter {
 public:
  tick_converter();

  u64 to_ns(u64 ticks) {
    if (ticks - from_.ticks >= width_) [[unlikely]]
      return select_segment(ticks);
    return interpolate(ticks);
  }

 private:
  struct anchor {
    u64 ticks = 0, ns = 0;
  };

  static anchor read_both();
  u64 select_segment(u64 ticks);
  [[nodiscard]] u64 interpolate(u64 ticks) const {
    const auto since = static_cast<double>(static_cast<std::int64_t>(ticks - from_.ticks));
    return from_.ns + static_cast<u64>(static_cast<std::int64_t>(since * ns_per_tick_));
  }

  std::deque<anchor> anchors_;
  anchor from_;
  u64 width_ = 0;
  double ns_per_tick_ = 1;
};

}  // namespace kernlight::record
