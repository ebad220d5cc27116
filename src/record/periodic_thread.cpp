#include "record/periodic_thread.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "record/signals.hpp"

namespace kernlight::record {

periodic_thread::periodic_thread(const char* name, std::chrono::milliseconds interval, std::function<void()> work)
    : name_(name), interval_(interval), work_(std::move(work)) {}

periodic_thread::~periodic_thread() { stop(); }

// A semaphore would wait by the wall clock, which may be set back, unless glibc is 2.30 or later.
void periodic_thread::wake() {
  if (is_woken_.exchange(1) == 0) syscall(SYS_futex, &is_woken_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void periodic_thread::start() {
  const sync::guard lock(mutex_);
  if (running()) return;
  const unsigned turn = ++turn_;
  try {
    thread_ = start_thread(name_, [this, turn] { loop(turn); });
  } catch (...) {
    ++turn_;
    throw;
  }
}

void periodic_thread::stop() {
  sync::guard lock(mutex_);
  if (!running()) return;
  ++turn_;
  std::thread ending = std::move(thread_);
  lock.unlock();
  wake();
  ending.join();
}

void periodic_thread::loop(unsigned turn) {
  while (true) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(interval_);
    const timespec patience{seconds.count(), std::chrono::nanoseconds(interval_ - seconds).count()};
    if (turn_ == turn) syscall(SYS_futex, &is_woken_, FUTEX_WAIT_PRIVATE, 0, &patience);
    if (turn_ != turn) return;
    is_woken_.exchange(0);
    work_();
  }
}

}  // namespace kernlight::record
