#pragma once

#include <future>
#include <set>

#include "cuda/buffers.hpp"
#include "cuda/counter_reader.hpp"
#include "cuda/devices.hpp"
#include "cuda/prober.hpp"
#include "cuda/sensors.hpp"
#include "cuda/subscription.hpp"
#include "record/recorder.hpp"
#include "sync/mutex.hpp"

namespace kernlight::cuda {

// Holds CUPTI for as long as there are sessions.
//
//   idle --attach--> waiting --`wake`, and CUDA has started--> tracing <--yield, reclaim--> yielded
//                       ^--------------let_go, pause--------------|--another profiler takes the buffers--> displaced
//                                                                 '--CUPTI ends itself--> ended
//
// `detach` leads back to idle from each. There is one tracer in a process, because CUPTI's callbacks are global.
class tracer final : public record::gpu_source {
 public:
  // `at_exit` must finalize the sessions. It is run before CUDA shuts down.
  tracer(record::recorder& recorder, hooks::dispatcher& launch_hooks, void (*at_exit)());

  void attach(const record::session_plan& plan) override;
  void wake() override;
  rest let_go(const moment& now) override;
  rest pause(std::chrono::milliseconds patience) override;
  [[nodiscard]] bool has_started() const override { return cuda_has_started_; }
  bool is_still_starting() override;
  [[nodiscard]] bool has_hooks() const override { return launch_hooks_.has_hooks(); }
  void follow(const modes::selection& open) override;
  void settle(std::chrono::milliseconds patience, bool is_last) override;
  void hand_over() noexcept override;
  void detach(bool process_ends) override;
  std::function<void(record::collector&)> take_records() override;

  // The driver calls this from within cuInit, through CUDA_INJECTION64_PATH.
  void on_cuda_starting() EXCLUDES(mutex_);

  [[nodiscard]] bool capturing() const { return subscription_.capturing(); }

  prober& probes() { return probes_; }

  // Lets `profiler` have CUPTI until `reclaim`.
  void yield_to(std::string_view profiler);
  void reclaim();
  // If so, and it has kept CUPTI's subscription, the next session takes the records all the same.
  void set_rival_is_idle(bool is_idle) { rival_is_idle_ = is_idle; }

 private:
  enum class state : std::uint8_t { idle, waiting, tracing, yielded, displaced, ended };
  static constexpr record::u64 gap = format::note::gap;

  static std::string host_only(std::string_view cause);
  static std::uint64_t read_clock();
  void begin_if_due() REQUIRES(mutex_);
  void begin() REQUIRES(mutex_);
  void begin_activity() REQUIRES(mutex_);
  void end_activity(std::chrono::milliseconds patience = {}) REQUIRES(mutex_);
  void settle_locked(std::chrono::milliseconds patience, bool is_last) REQUIRES(mutex_);
  bool wait_for_gpu(std::chrono::milliseconds patience) REQUIRES(mutex_);
  bool wait_for_records(std::chrono::milliseconds patience) REQUIRES(mutex_);
  void take_all_buffers() REQUIRES(mutex_);
  std::vector<CUcontext> contexts_of_instruments();
  std::optional<rest> rest_at_once() REQUIRES(mutex_);
  rest pause_locked(std::chrono::milliseconds patience) REQUIRES(mutex_);
  rest::outcome begin_rest(bool is_quiet, std::chrono::milliseconds patience) REQUIRES(mutex_);
  bool can_finalize() const REQUIRES(mutex_);
  void release(bool keeps_graphs, std::chrono::milliseconds patience = subscription::usual_patience) REQUIRES(mutex_);
  void finalize_cupti() REQUIRES(mutex_);
  void stay_attached(bool is_ours) REQUIRES(mutex_);
  void tell_of_rival(std::string_view profiler) REQUIRES(mutex_);
  bool has_lost_subscription() REQUIRES(mutex_);
  void flush(std::uint32_t flags);
  void after_refusal() noexcept;
  void attach_again() noexcept REQUIRES(mutex_);
  bool still_ours() REQUIRES(mutex_);
  void describe_new_devices() REQUIRES(mutex_);
  void tick(std::chrono::milliseconds patience = {}) noexcept;
  void tell(const std::string& problem, record::u64 flags) REQUIRES(mutex_);
  static void on_buffer_needed(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) noexcept;
  static void on_buffer_filled(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t used) noexcept;

  record::recorder& recorder_;
  hooks::dispatcher& launch_hooks_;
  void (*at_exit_)();
  activity_buffers buffers_;
  callback_notes notes_;
  bystanders bystanders_;
  own_streams own_streams_;
  prober probes_;
  sampler samples_;
  counter_reader counters_;
  sensors sensors_;
  record::periodic_thread timer_;
  subscription subscription_;

  // No CUPTI callback waits for it, and the timer only tries it.
  sync::timed_mutex mutex_{sync::level::tracer};
  state state_ GUARDED_BY(mutex_) = state::idle;
  bool is_wanted_ GUARDED_BY(mutex_) = false;
  std::string rival_ GUARDED_BY(mutex_);  // a profiler that has started while no launches were wanted
  std::chrono::steady_clock::time_point began_ GUARDED_BY(mutex_);
  std::future<void> late_gpu_ GUARDED_BY(mutex_);  // a wait that was given up
  std::atomic<bool> cuda_has_started_ = false;
  std::atomic<record::u64> starting_until_ = 0;  // 0: it is not known to have begun
  bool gpu_is_quiet_ GUARDED_BY(mutex_) = false;
  bool has_activity_ GUARDED_BY(mutex_) = false;
  bool was_paused_ GUARDED_BY(mutex_) = false;  // CUPTI has been attached while its records were off
  unsigned finalizations_ GUARDED_BY(mutex_) = 0;
  std::atomic<bool> attach_is_due_ = false, may_peek_ = false, rival_is_idle_ = false, has_settled_ = false;
  std::map<const std::uint8_t*, std::set<std::size_t>> added_early_;  // only the collector uses it
  std::vector<device_description> devices_ GUARDED_BY(mutex_);
  bool devices_due_ GUARDED_BY(mutex_) = false;
  bool speaks_of_no_gpu_ GUARDED_BY(mutex_) = false;
  std::set<std::string> told_ GUARDED_BY(mutex_);
};

}  // namespace kernlight::cuda
