#pragma once

#include <sys/types.h>

#include <chrono>
#include <set>
#include <vector>

#include "sync/mutex.hpp"

namespace kernlight::cuda {

// The threads, other than the caller, that could call CUDA at any moment: all but kernlight's, the driver's and
// CUPTI's.
//
// CUPTI's have no names. They are known by having appeared within a call to CUDA while there was no bystander to start
// them.
class bystanders {
 public:
  // Also true if the threads cannot be listed.
  bool any() EXCLUDES(mutex_);

  // Whether one of these is alive and not PyTorch's, whose backward threads work only while they are waited for.
  static bool any_launches(const std::vector<pid_t>& launchers);
  bool all_sleep() EXCLUDES(mutex_);
  // Waits until each of these has been seen to run, to wait or to end.
  static bool all_move_on(const std::vector<pid_t>& threads, std::chrono::steady_clock::time_point deadline);

  // Around a call in which CUPTI may start threads.
  void before_call() EXCLUDES(mutex_);
  void after_call() EXCLUDES(mutex_);

 private:
  std::set<pid_t> list() REQUIRES(mutex_);

  sync::mutex mutex_;
  std::set<pid_t> of_cupti_ GUARDED_BY(mutex_);
  pid_t lone_caller_ GUARDED_BY(mutex_) = 0;
};

}  // namespace kernlight::cuda
