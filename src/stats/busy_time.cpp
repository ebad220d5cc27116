#include "stats/busy_time.hpp"

#include <algorithm>

namespace kernlight::stats {

// Assumes that the idle time before the horizon was spread evenly. Returns where the rest of the interval starts.
busy_time::u64 busy_time::add_late_part(u64 start, u64 end) {
  exact_ = false;
  first_ = std::min(first_, start);
  const u64 span = horizon_ - first_;
  const double idle_share = 1 - static_cast<double>(retired_) / static_cast<double>(span);
  const u64 length = std::clamp(end, start, horizon_) - start;
  retired_ = std::min(span, retired_ + static_cast<u64>(std::min(idle_share * static_cast<double>(length), 0x1p63)));
  return horizon_;
}

void busy_time::merge() {
  const auto earlier = [](const interval& a, const interval& b) { return a.start < b.start; };
  if (!std::is_sorted(recent_.begin(), recent_.end(), earlier))
    std::stable_sort(recent_.begin(), recent_.end(), earlier);
  std::size_t kept = 0;
  for (const interval each : recent_) {
    if (kept > 0 && each.start <= recent_[kept - 1].end) {
      recent_[kept - 1].end = std::max(recent_[kept - 1].end, each.end);
    } else {
      recent_[kept++] = each;
    }
  }
  recent_.resize(kept);
}

void busy_time::retire(std::size_t count) {
  if (count == 0) return;
  if (on_gaps) {
    std::vector<interval> gaps;
    gaps.reserve(count);
    for (std::size_t i = horizon_ == 0 ? 1 : 0; i < count; ++i) {
      const interval gap{i == 0 ? horizon_ : recent_[i - 1].end, recent_[i].start};
      if (gap.end - gap.start >= least_gap_ns) gaps.push_back(gap);
    }
    on_gaps(gaps);
  }
  first_ = std::min(first_, recent_.front().start);
  horizon_ = recent_[count - 1].end;
  for (std::size_t i = 0; i < count; ++i) retired_ += recent_[i].end - recent_[i].start;
  recent_.erase(recent_.begin(), recent_.begin() + static_cast<std::ptrdiff_t>(count));
}

void busy_time::retire_older_half() {
  merge();
  if (recent_.size() > window_ / 2) retire(recent_.size() - window_ / 2);
}

busy_time::u64 busy_time::finish() {
  merge();
  retire(recent_.size());
  return retired_;
}

}  // namespace kernlight::stats
