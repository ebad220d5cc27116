#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "sync/mutex.hpp"

namespace kernlight::record {

// Calls `work` at an interval, and sooner when woken.
class periodic_thread {
 public:
  periodic_thread(const char* name, std::chrono::milliseconds interval, std::function<void()> work);
  ~periodic_thread();
  periodic_thread(const periodic_thread&) = delete;
  periodic_thread& operator=(const periodic_thread&) = delete;

  // Both do nothing if it is so already. `start` throws std::system_error, and never waits for `work`, so it may be
  // called under a lock that `work` takes. `stop` waits for `work`, and may not.
  void start();
  void stop();

  // Safe in a signal handler.
  void wake();
  [[nodiscard]] bool running() const { return turn_ % 2 == 1; }

 private:
  void loop(unsigned turn);

  const char* name_;
  std::chrono::milliseconds interval_;
  std::function<void()> work_;
  std::atomic<int> is_woken_ = 0;
  sync::mutex mutex_;
  std::atomic<unsigned> turn_ = 0;  // counts starts and stops. A thread ends when its turn is over
  std::thread thread_ GUARDED_BY(mutex_);
};

}  // namespace kernlight::record
