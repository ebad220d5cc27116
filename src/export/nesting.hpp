#pragma once

#include <algorithm>
#include <deque>

#include "format/records.hpp"

namespace kernlight::exporters {

// Picks the spans that can share a track. They come as they end, so the inner come first.
class nesting {
 public:
  // False if it crosses one that was taken, or starts with one: Perfetto would then pair the wrong ends.
  bool takes(format::u64 start, format::u64 end) {
    if (start < forgotten_until_ || (!outermost_.empty() && end < outermost_.back().end)) return false;
    const auto inside = std::ranges::upper_bound(outermost_, start, {}, &span::start);
    if (inside != outermost_.begin() && std::prev(inside)->end > start) return false;
    outermost_.erase(inside, outermost_.end());
    outermost_.push_back({start, end});
    if (outermost_.size() > most_kept) {
      forgotten_until_ = outermost_.front().end;
      outermost_.pop_front();
    }
    return true;
  }

 private:
  static constexpr std::size_t most_kept = 1U << 16;

  struct span {
    format::u64 start, end;
  };
  std::deque<span> outermost_;
  format::u64 forgotten_until_ = 0;
};

}  // namespace kernlight::exporters
