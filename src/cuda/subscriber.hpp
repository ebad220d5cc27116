#pragma once

#include <cupti.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <vector>

namespace kernlight::cuda {

// Our hold on CUPTI's one place for a subscriber.
//
// cuptiUnsubscribe does not wait for callbacks. It frees what a thread reads just before and after one, and that thread
// then crashes.
class subscriber {
 public:
  // Lives for as long as a callback runs.
  class visit {
   public:
    explicit visit(subscriber& of) : visitors_(of.visitors_) { ++visitors_; }
    ~visit() { --visitors_; }
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;

   private:
    std::atomic<unsigned>& visitors_;
  };

  // Throws `unavailable`.
  CUpti_SubscriberHandle take(CUpti_CallbackFunc callback, void* data);
  // All callbacks must be off. If one still runs after `patience`, the place is kept for the next `take`.
  void give_up(CUpti_SubscriberHandle handle, const std::vector<pid_t>& launchers, std::chrono::milliseconds patience);
  [[nodiscard]] bool is_kept() const { return kept_ != nullptr; }

 private:
  std::atomic<unsigned> visitors_ = 0;
  CUpti_SubscriberHandle kept_ = nullptr;
};

}  // namespace kernlight::cuda
