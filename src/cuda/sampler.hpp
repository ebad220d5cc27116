#pragma once

#include <list>
#include <set>

#include "cuda/cubin_store.hpp"
#include "cuda/instrument.hpp"
#include "cuda/sampled_context.hpp"

namespace kernlight::cuda {

// Samples each context from its first launch on, and sums the samples into windows of about a second.
//
// `mutex_` is held across calls to CUPTI, so a launch takes it only if it is its thread's first in a context.
class sampler final : public instrument {
 public:
  using u64 = std::uint64_t;

  // CUPTI takes some refusals for fatal errors, and finalizes itself. `on_refusal` must make up for that.
  sampler(record::recorder& recorder, std::function<void()> on_refusal);

  void follow(const modes::selection& open, circumstances now) noexcept override EXCLUDES(mutex_);
  void before_work(const work& next) noexcept override;
  [[nodiscard]] bool wants_modules() const override { return is_wanted(); }
  void module_seen(std::uint32_t id, std::string_view cubin, bool is_loading) noexcept override;
  void module_unloading(std::uint32_t id) noexcept override { cubins_.module_unloading(id); }
  // After each of these three, the next launch starts sampling again.
  void context_ending(CUcontext context) noexcept override { settle(true, context); }
  void settle(bool gpu_is_quiet) noexcept override { settle(gpu_is_quiet, nullptr); }
  void yield() noexcept override { stop(nullptr); }
  std::function<void(record::collector&)> take_records() override;
  void close(bool /*gpu_is_quiet*/) noexcept override { follow({}, {}); }

  // Leaves the hardware's counters to another, which waits for the GPU, or takes them again with the next launch.
  void stand_aside(bool does) noexcept EXCLUDES(mutex_);

 private:
  struct window {
    // Cubin, function, offset, reason and correlation.
    using key = std::tuple<u64, record::u32, u64, record::u32, record::u32>;

    u64 start = 0, end = 0, device = 0, period = 0;
    record::audience_id audience = 0;
    std::map<key, u64> counts;
  };
  struct source {
    source(CUcontext context, bool serialized) : hardware(context, serialized) {}

    sampled_context hardware;
    window open;
  };

  void settle(bool gpu_is_quiet, CUcontext only) noexcept EXCLUDES(mutex_);
  void stop(CUcontext only) noexcept EXCLUDES(mutex_);
  void poll(bool closes_windows) noexcept EXCLUDES(mutex_);
  [[nodiscard]] unsigned exponent_for(const source& each) const REQUIRES(mutex_);
  void slow_down(source& each) REQUIRES(mutex_);
  void close_window(source& each) REQUIRES(mutex_);
  static sampled_context::reader adder(source& each);
  void write(const window& full, record::collector& to);
  void give_up(std::string_view what, const std::exception& cause) REQUIRES(mutex_);

  std::function<void()> on_refusal_;
  cubin_store cubins_;
  record::periodic_thread thread_;
  // The first: CUPTI has been attached while sampling was off.
  std::atomic<bool> comes_late_ = false, capturing_ = false, stands_aside_ = false;
  std::atomic<bool> has_seen_wide_ = false;  // a launch of more than a few CTAs
  // The audience of the launches since the last poll. It is 0 only if all of them had none.
  static constexpr u64 no_launch = ~u64{0};
  std::atomic<u64> launched_for_ = no_launch;
  std::atomic<unsigned> version_ = 1;  // changes when a context stops being sampled

  sync::mutex mutex_{sync::level::sampling};
  std::optional<modes::sampling> mode_ GUARDED_BY(mutex_);
  std::list<source> sources_ GUARDED_BY(mutex_);
  std::set<CUcontext> tried_ GUARDED_BY(mutex_);

  sync::mutex ready_mutex_ ACQUIRED_AFTER(mutex_);
  std::vector<window> ready_ GUARDED_BY(ready_mutex_);
};

}  // namespace kernlight::cuda
