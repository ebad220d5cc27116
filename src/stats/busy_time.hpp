#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "stats/nearly_sorted.hpp"
#include "stats/room.hpp"

namespace kernlight::stats {

// The length of the union of intervals that arrive roughly in order, in bounded memory.
//
// When the window is full, the older half of it is summed up and forgotten. An interval that reaches back before
// that point, such as a kernel that outlasted a hundred thousand others, makes the result an estimate.
class busy_time {
 public:
  using u64 = std::uint64_t;

  struct interval {
    u64 start, end;
  };
  // Shorter gaps are the GPU's own, between two kernels.
  static constexpr u64 least_gap_ns = 10'000;
  // Gets the stretches between the intervals as they are summed up, in order.
  using gap_reader = std::function<void(const std::vector<interval>&)>;
  gap_reader on_gaps;

  explicit busy_time(std::size_t window = 1U << 18) : window_(window) {}

  void add(u64 start, u64 end) {
    if (start < horizon_) [[unlikely]]
      start = add_late_part(start, end);
    if (end <= start) return;
    make_room(recent_, window_);
    append_by_start(recent_, {start, end});
    if (recent_.size() >= window_) [[unlikely]]
      retire_older_half();
  }

  u64 finish();
  [[nodiscard]] bool exact() const { return exact_; }

 private:
  u64 add_late_part(u64 start, u64 end);
  void merge();
  void retire(std::size_t count);
  void retire_older_half();

  std::size_t window_;
  std::vector<interval> recent_;
  u64 first_ = ~u64{0}, horizon_ = 0, retired_ = 0;
  bool exact_ = true;
};

}  // namespace kernlight::stats
