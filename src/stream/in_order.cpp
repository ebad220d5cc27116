#include "stream/in_order.hpp"

#include <malloc.h>
#include <sched.h>

namespace kernlight::stream {

workers::workers(std::size_t tasks) {
  // Each file needs the same buffers, and getting them from the kernel again would take a sixth of the time.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_TOP_PAD, 16 << 20);
  constexpr int most_threads = 32;
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::min(CPU_COUNT(&cores), most_threads) : 1;
  while (std::ssize(threads_) < count && threads_.size() < tasks)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void workers::add(std::function<void()> task) {
  const sync::guard lock(mutex_);
  tasks_.push_back(std::move(task));
  has_task_.notify_one();
}

void workers::work(const std::stop_token& stop) {
  while (true) {
    sync::guard lock(mutex_);
    // A wait without a limit needs GCC 12's libstdc++, which would keep the wheel off RHEL 9.
    has_task_.wait_for(lock, stop, std::chrono::hours(1), [this] { return mutex_.assume_held(), !tasks_.empty(); });
    if (stop.stop_requested()) return;
    if (tasks_.empty()) continue;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace kernlight::stream
