#include "cuda/subscriber.hpp"

#include <utility>

#include "cuda/bystanders.hpp"
#include "cuda/libraries.hpp"
#include "sync/soon.hpp"

namespace kernlight::cuda {

CUpti_SubscriberHandle subscriber::take(CUpti_CallbackFunc callback, void* data) {
  CUpti_SubscriberHandle granted = nullptr, kept = std::exchange(kept_, nullptr);
  // A place that was kept is free again if the program has finalized CUPTI since.
  const CUptiResult result = cupti().subscribe(&granted, callback, data);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && kept != nullptr) return kept;
  cupti().check(result, "cuptiSubscribe");
  return granted;
}

void subscriber::give_up(CUpti_SubscriberHandle handle, const std::vector<pid_t>& launchers,
                         std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  // A thread may be descheduled just outside the callback, where it is not counted.
  const auto is_empty = [&] {
    return visitors_ == 0 && bystanders::all_move_on(launchers, deadline) && visitors_ == 0;
  };
  if (sync::soon(is_empty, patience)) {
    cupti().unsubscribe(handle);
  } else {
    kept_ = handle;
  }
}

}  // namespace kernlight::cuda
