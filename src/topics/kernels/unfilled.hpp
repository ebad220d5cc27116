// The time that launches would have saved by filling the GPU.
#pragma once

#include "stream/context.hpp"

namespace kernlight::topics {

using format::u64;

// With the launch that would have saved most.
struct unfilled_time {
  u64 ns = 0, worst_ns = 0;
  u64 ctas = 0, room = 0;  // room: the SMs if it had fewer CTAs than that, or else the CTAs of a wave

  void operator+=(const unfilled_time& more);
  void fields(auto& visit) { visit(ns, worst_ns, ctas, room); }
};

// While another stream runs a kernel beside it, a launch wastes nothing. That kernel may come earlier or later in the
// file, so launches are judged some thousands at a time.
class unfilled_meter {
 public:
  static constexpr u64 least_ns = 20'000;

  // A shorter launch wastes nothing itself, but may run beside one that does.
  [[nodiscard]] bool wants(const format::kernel& launch, u64 own_ns) const {
    return own_ns >= least_ns || (wasting_stream_ && wasting_stream_ != launch.stream);
  }
  // `sum` must stay where it is until `settle`.
  void add(const format::kernel& launch, u64 own_ns, const format::device& device, unfilled_time& sum);
  void settle();

 private:
  struct long_launch {
    u64 device, start, end;
    unfilled_time if_alone;
    unfilled_time* sum;
  };

  std::vector<long_launch> launches_;
  std::optional<u64> wasting_stream_;  // of the latest launch that would waste time alone
};

// How many blocks of that launch's size would fit on an SM. Nothing if the device is not described.
std::optional<u64> resident_blocks(const format::device& device, const format::kernel& launch, u64 registers,
                                   u64 shared_bytes);

}  // namespace kernlight::topics
