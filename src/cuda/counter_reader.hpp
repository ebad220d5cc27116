#pragma once

#include <list>

#include "cuda/counted_device.hpp"
#include "cuda/sampler.hpp"

namespace kernlight::cuda {

// Samples the hardware counters of each device that has had work, in bursts.
//
// A sample costs the host many times as long as it lasts. So the reader earns processor time at a fixed rate, and
// spends it when the GPU seems busy. With PC sampling it takes turns, which change within a launch: to stop PC sampling
// waits for the GPU, and from another thread that could break a graph's capture.
class counter_reader final : public instrument {
 public:
  using u64 = std::uint64_t;

  // Its `before_work` must come before that of `samples`. It must live until the process ends.
  counter_reader(record::recorder& recorder, sampler& samples);

  void follow(const modes::selection& open, circumstances now) noexcept override EXCLUDES(mutex_);
  void before_work(const work& next) noexcept override;
  // After each of these two, the next launch takes the counters again.
  void context_ending(CUcontext /*context*/) noexcept override { yield(); }
  void yield() noexcept override EXCLUDES(mutex_);
  void settle(bool gpu_is_quiet) noexcept override EXCLUDES(mutex_);
  void close(bool /*gpu_is_quiet*/) noexcept override { follow({}, {}); }

 private:
  struct burst {
    u64 due;
    record::audience_id audience;
  };

  void prepare(unsigned device, bool changes_turn) REQUIRES(mutex_);
  void open(unsigned device) REQUIRES(mutex_);
  void stop_before_exit();
  void release() noexcept REQUIRES(mutex_);
  void tick() noexcept EXCLUDES(mutex_);
  void earn() REQUIRES(mutex_);
  void begin_burst() REQUIRES(mutex_);
  void end_burst() REQUIRES(mutex_);
  void judge(const std::vector<format::counter_sample>& samples) REQUIRES(mutex_);
  void compare_clocks() REQUIRES(mutex_);
  void give_up(std::string_view what, const std::exception& cause) noexcept REQUIRES(mutex_);

  sampler& samples_;
  record::periodic_thread thread_;
  std::atomic<u64> launches_ = 0;
  std::atomic<bool> turn_is_over_ = false;
  // A launch takes `mutex_` only for a device that is not among these, or to change turns.
  std::array<std::atomic<bool>, format::max_devices> is_prepared_{};

  sync::mutex mutex_{sync::level::counting};
  std::optional<modes::counting> mode_ GUARDED_BY(mutex_);
  std::list<counted_device> devices_ GUARDED_BY(mutex_);  // the first has the burst, or the next one
  std::optional<burst> burst_ GUARDED_BY(mutex_);
  std::optional<format::device_reading> before_opening_ GUARDED_BY(mutex_);
  bool has_stopped_ GUARDED_BY(mutex_) = false;

  std::int64_t credit_ns_ GUARDED_BY(mutex_) = 0;
  u64 earned_at_ GUARDED_BY(mutex_) = 0;
  u64 launches_at_tick_ GUARDED_BY(mutex_) = 0, launches_at_burst_ GUARDED_BY(mutex_) = 0;
  bool ended_busy_ GUARDED_BY(mutex_) = false;
  unsigned empty_bursts_ GUARDED_BY(mutex_) = 0;

  bool takes_turns_ GUARDED_BY(mutex_) = false;
  unsigned turns_ GUARDED_BY(mutex_) = 0;    // while it is odd, PCs are sampled
  double turn_used_ GUARDED_BY(mutex_) = 0;  // in busy bursts
};

}  // namespace kernlight::cuda
