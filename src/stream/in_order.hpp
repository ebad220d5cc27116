#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>
#include <vector>

#include "sync/mutex.hpp"

namespace kernlight::stream {

// A thread for each usable core, but no more than `tasks`. Tasks that have not begun when it ends are dropped.
class workers {
 public:
  explicit workers(std::size_t tasks);

  [[nodiscard]] std::size_t size() const { return threads_.size(); }
  void add(std::function<void()> task);

 private:
  void work(const std::stop_token& stop);

  sync::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<std::function<void()>> tasks_ GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

// Calls `make(at)` on several threads, and `take(at, result)` on this one in order. Few results wait at a time.
void map_in_order(std::size_t count, auto&& make, auto&& take) {
  if (count == 1) return take(0, make(0));
  using result = decltype(make(0));
  workers pool(count);
  std::deque<std::future<result>> waiting;
  for (std::size_t at = 0, next = 0; at < count; ++at, waiting.pop_front()) {
    for (; next < std::min(count, at + 2 * pool.size()); ++next) {
      const auto task = std::make_shared<std::packaged_task<result()>>([&make, next] { return make(next); });
      waiting.push_back(task->get_future());
      pool.add([task] { (*task)(); });
    }
    take(at, waiting.front().get());
  }
}

}  // namespace kernlight::stream
