#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <thread>

namespace kernlight::record {

// Calls `work` at an interval, and sooner when woken.
class periodic_thread {
 public:
  periodic_thread(const char* name, std::chrono::milliseconds interval, std::function<void()> work);
  ~periodic_thread();
  periodic_thread(const periodic_thread&) = delete;
  periodic_thread& operator=(const periodic_thread&) = delete;

  // Both do nothing if it is so already. `start` throws std::system_error.
  void start();
  void stop();

  // Safe in a signal handler.
  void wake() { sem_post(&wakes_); }
  [[nodiscard]] bool running() const { return running_; }

 private:
  void loop();

  const char* name_;
  std::chrono::milliseconds interval_;
  std::function<void()> work_;
  sem_t wakes_{};
  std::mutex mutex_;
  std::atomic<bool> running_ = false;
  std::thread thread_;
};

}  // namespace kernlight::record
