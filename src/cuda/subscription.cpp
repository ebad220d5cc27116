#include "cuda/subscription.hpp"

#include <cupti.h>

#include <algorithm>

#include "record/memory_log.hpp"
#include "sync/soon.hpp"
#include "sync/thread_id.hpp"

namespace kernlight::cuda {
// By name, so that the variants which each CUDA release adds are covered.
subscription::call subscription::classify(std::string_view name) {
  if (name.starts_with("cuLaunch") && !name.starts_with("cuLaunchHostFunc")) return call::kernel;
  if (name.starts_with("cuMemcpy")) return call::copy;
  if (name.starts_with("cuMemset")) return call::memset;
  if (name.starts_with("cuGraphLaunch")) return call::graph;
  if (name.starts_with("cuStreamBeginCapture")) return call::begin_capture;
  if (name.starts_with("cuStreamEndCapture")) return call::end_capture;
  if (name.starts_with("cuGraphExecUpdate")) return call::update;
  if (name.starts_with("cuCtxCreate") || name == "cuDevicePrimaryCtxRetain") return call::new_context;
  if (name == "cuGreenCtxCreate") return call::new_green_context;
  return call::other;
}

void subscription::begin() {
  const cupti_api& api = cupti();
  handle_ = subscriber_.take(dispatch, this);
  gate_.reset(), other_calls_.reset();
  has_records_ = false;
  const unsigned awaited = std::exchange(others_at_end_, 0);
  for (CUpti_CallbackId id = 1; id < most_calls; ++id) {
    const char* name = nullptr;
    const bool is_known = api.callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name != nullptr;
    calls_[id] = is_known ? classify(name) : call::other;
    waits_[id] = is_known ? driver_wait::of_call(name) : std::nullopt;
    allocates_[id] = is_known ? allocation_calls::classify(name) : allocation_calls::call::none;
    if (calls_[id] == call::other && waits_[id]) calls_[id] = call::wait;
    if (calls_[id] == call::other || calls_[id] == call::wait) continue;
    api.check(api.enable_callback(1, handle_, CUPTI_CB_DOMAIN_DRIVER_API, id), "cuptiEnableCallback");
  }
  switch_notices(handle_, true);
  watched_ = 0;
  follow_waits();
  let_launches_end();
  // A thread that was descheduled within a launch needs longer. Its next launch shows that it is through.
  sync::soon([&] { return threads_seen_ >= awaited; }, std::chrono::milliseconds(20));
}

void subscription::follow_waits() {
  CUpti_SubscriberHandle handle = handle_;
  unsigned wanted = watched_;
  for (const record::session_info& each : recorder_.sessions())
    wanted |= each.plan.options.kept & (options::operators | options::memory);
  if (handle == nullptr) return;
  if ((wanted & options::memory) == 0) record::miss_memory(record::memory_event::of_driver);
  if (std::exchange(watched_, wanted) == wanted) return;
  for (CUpti_CallbackId id = 1; id < most_calls; ++id) {
    const bool is_wanted = (wanted & options::operators) != 0 || allocates_[id] != allocation_calls::call::none;
    if (calls_[id] == call::wait && is_wanted) cupti().enable_callback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

void subscription::follow_instruments() {
  const auto is_wanted = [&] { return std::ranges::any_of(instruments_, &instrument::wants_modules); };
  const bool was_wanted = is_wanted();
  show_modules(was_wanted);
  if (is_wanted() && !was_wanted) show_modules(true);  // another thread has just started one
}

void subscription::set_has_records(bool has_records) {
  if (!has_records) show_modules(false);
  has_records_ = has_records;
  follow_instruments();
}

void subscription::show_modules(bool shown) {
  if (CUpti_SubscriberHandle handle = handle_; handle != nullptr && has_records_)
    cupti().enable_callback(shown ? 1 : 0, handle, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_PROFILED);
}

std::optional<std::string> subscription::take_fatal_error() {
  const sync::guard lock(contexts_mutex_);
  return std::exchange(fatal_error_, std::nullopt);
}

// If CUPTI sees a call begin and not end, it takes all later calls of that thread for parts of it, and gives them its
// correlation id. It sees the end of a launch in any case. A thread that is held at one is within no other call.
void subscription::end_other_calls(CUpti_SubscriberHandle handle, std::chrono::milliseconds patience) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (;; other_calls_.empties_within(20ms)) {
    const auto held = hold_launches();
    const bool is_clear = other_calls_.empties_within(2ms);
    if (!is_clear && std::chrono::steady_clock::now() < deadline) continue;
    for (CUpti_CallbackId id = 1; id < most_calls; ++id) {
      if (calls_[id] > call::graph && calls_[id] != call::other)
        cupti().enable_callback(0, handle, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
    has_cut_a_wait_ = has_cut_a_wait_ || !other_calls_.empties_within(1ms);
    return;
  }
}

void subscription::suspend(std::chrono::milliseconds patience) {
  if (CUpti_SubscriberHandle handle = handle_.exchange(nullptr)) {
    end_other_calls(handle, patience);
    record::miss_memory(record::memory_event::of_driver);
    for (CUpti_CallbackId id = 1; id < most_calls; ++id) {
      if (calls_[id] <= call::graph) cupti().enable_callback(0, handle, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
    switch_notices(handle, false);
    let_launches_end();
    // The caller's own callback cannot end meanwhile.
    subscriber_.give_up(handle, launchers(), is_within_hook() ? std::chrono::milliseconds(0) : patience);
  }
  captures_ = 0;
  gate_.reset();
}

void subscription::end(std::chrono::milliseconds patience) {
  suspend(patience);
  const sync::guard lock(contexts_mutex_);
  contexts_.clear();
  launchers_.clear();
  const bool was_seen = round_of_caller() == round_++;
  others_at_end_ = threads_seen_.exchange(0) - (was_seen ? 1 : 0);
  ++contexts_version_;
}

std::vector<pid_t> subscription::launchers() {
  const sync::guard lock(contexts_mutex_);
  std::vector<pid_t> others = launchers_;
  std::erase(others, sync::thread_id());
  return others;
}

std::vector<CUcontext> subscription::contexts() {
  const sync::guard lock(contexts_mutex_);
  return contexts_;
}

}  // namespace kernlight::cuda
