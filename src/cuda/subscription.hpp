#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "cuda/allocations.hpp"
#include "cuda/bystanders.hpp"
#include "cuda/callback_notes.hpp"
#include "cuda/driver_waits.hpp"
#include "cuda/instrument.hpp"
#include "cuda/launch_gate.hpp"
#include "cuda/subscriber.hpp"
#include "hooks/dispatcher.hpp"
#include "sync/mutex.hpp"

namespace kernlight::cuda {

// CUPTI's callbacks, which run on the program's threads. They record launches, waits and allocations, show them to
// hooks, and follow contexts and graphs.
//
// Only the driver's API is watched: the runtime's calls go through it, and so do Triton's.
class subscription {
 public:
  static constexpr std::chrono::milliseconds usual_patience{1000};

  subscription(record::recorder& recorder, callback_notes& notes, bystanders& threads, hooks::dispatcher& launch_hooks,
               std::vector<instrument*> instruments, std::function<void()> on_new_context)
      : recorder_(recorder),
        notes_(notes),
        threads_(threads),
        hooks_(launch_hooks),
        instruments_(std::move(instruments)),
        on_new_context_(std::move(on_new_context)) {}

  // Throws `unavailable`.
  void begin();
  // If an instrument wants it, each launch shows its module. That finds those that were loaded earlier.
  void follow_instruments();
  // Call it while launches are held: after CUPTI's records are turned on, and before they are turned off. Without
  // those, to switch the showing of modules within another thread's launch ends that thread's records for good.
  void set_has_records(bool has_records);
  // The calls that only wait or allocate are watched from when an open session wants them.
  void follow_waits();
  // Unsubscribes, once no thread waits within CUDA or after `patience`. `end` also forgets the contexts.
  void suspend(std::chrono::milliseconds patience = usual_patience);
  void end(std::chrono::milliseconds patience = usual_patience);
  // Whether a callback outlasted that. CUPTI must then not be finalized.
  [[nodiscard]] bool has_left_a_callback() const { return subscriber_.is_kept(); }
  // Whether a wait has ever outlasted it.
  [[nodiscard]] bool has_cut_a_wait() const { return has_cut_a_wait_; }
  // For when CUPTI has ended, and the subscription with it.
  void forget() { handle_ = nullptr; }
  [[nodiscard]] bool subscribed() const { return handle_ != nullptr; }

  // Why CUPTI has finalized itself, if it has since this was last asked.
  std::optional<std::string> take_fatal_error();

  // The living contexts in which work was launched.
  std::vector<CUcontext> contexts();
  // While a stream is being captured, waiting for the GPU would invalidate the capture.
  [[nodiscard]] bool capturing() const { return captures_ > 0; }
  [[nodiscard]] const std::vector<instrument*>& instruments() const { return instruments_; }
  // The threads but the caller that have launched since the last `end`.
  std::vector<pid_t> launchers();
  [[nodiscard]] auto hold_launches() { return gate_.close(static_cast<unsigned>(launchers().size())); }
  // The next `begin` need not wait for the threads that have launched so far.
  void expect_no_others() { others_at_end_ = 0; }
  // The caller is then within a call to CUDA.
  static bool is_within_hook();

 private:
  enum class call : std::uint8_t {
    kernel,
    copy,
    memset,
    graph,
    begin_capture,
    end_capture,
    update,
    new_context,
    new_green_context,
    wait,
    other
  };
  static constexpr std::size_t most_calls = 2048;  // about twice what CUDA 13 has

  static call classify(std::string_view name);
  static void dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;
  static unsigned round_of_caller();  // in which it last launched
  static void let_launches_end();
  static void switch_notices(CUpti_SubscriberHandle handle, bool on);
  void end_other_calls(CUpti_SubscriberHandle handle, std::chrono::milliseconds patience);
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& data);
  void on_other_call(CUpti_CallbackId id, const CUpti_CallbackData& data);
  void on_update(const CUpti_CallbackData& data);
  void on_graph(CUpti_CallbackId id, const CUpti_GraphData& graph);
  record::u32 key_of_stream(CUpti_CallbackId id, const CUpti_CallbackData& data, bool of_graph);
  void show_modules(bool shown);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);
  void on_module(CUpti_CallbackId id, const CUpti_ModuleResourceData& module);
  void before_kernel(const launch_metadata& launch, const char* symbol, record::u32 name);
  bool is_the_faulting_launch(CUresult result);
  void remember(const CUpti_CallbackData& data);

  record::recorder& recorder_;
  callback_notes& notes_;
  bystanders& threads_;
  hooks::dispatcher& hooks_;
  const std::vector<instrument*> instruments_;
  std::function<void()> on_new_context_;
  subscriber subscriber_;
  std::atomic<CUpti_SubscriberHandle> handle_ = nullptr;  // while callbacks are on
  std::array<call, most_calls> calls_{};
  std::array<std::optional<driver_wait>, most_calls> waits_{};
  std::array<allocation_calls::call, most_calls> allocates_{};
  allocation_calls allocations_;
  unsigned watched_ = 0;  // details
  bool has_cut_a_wait_ = false;
  launch_gate gate_;
  launch_gate other_calls_;  // never closed: it counts who is within one
  std::atomic<bool> has_records_ = false;
  std::atomic<int> captures_ = 0;
  std::atomic<bool> has_faulted_ = false;
  std::atomic<record::u32> newest_kernel_ = 0;  // ids of names count up, so a larger one is a first launch
  sync::mutex contexts_mutex_;
  std::vector<CUcontext> contexts_ GUARDED_BY(contexts_mutex_);
  std::optional<std::string> fatal_error_ GUARDED_BY(contexts_mutex_);
  unsigned round_ GUARDED_BY(contexts_mutex_) = 1;            // counts the calls of `end`
  std::vector<pid_t> launchers_ GUARDED_BY(contexts_mutex_);  // of this round
  std::atomic<unsigned> threads_seen_ = 0;                    // their number
  unsigned others_at_end_ = 0;                                // in the round before, but for the one that ended it
  std::atomic<unsigned> contexts_version_ = 1;                // changes when one is forgotten
};

}  // namespace kernlight::cuda
