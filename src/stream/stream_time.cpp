#include "stream/stream_time.hpp"

#include <algorithm>

namespace kernlight::stream {

using format::u64;

std::ptrdiff_t claimed_time::first_ending_after(u64 time) const {
  if (taken_.empty() || taken_.back().end <= time) [[likely]]
    return std::ssize(taken_);
  return std::partition_point(taken_.begin(), taken_.end(), [&](const stretch& each) { return each.end <= time; }) -
         taken_.begin();
}

bool claimed_time::is_known_free(u64 start, u64 duration) const {
  if (start < forgotten_.end && start + duration > forgotten_.start) return false;
  const auto next = taken_.begin() + first_ending_after(start);
  return next == taken_.end() || next->start >= start + duration;
}

u64 claimed_time::claim(u64 start, u64 duration) {
  const u64 end = start + duration;
  if (end <= start) return duration;
  constexpr std::ptrdiff_t half = 512, near = 16, most = 2 * (half + 2 * near);
  if (!taken_.empty() && taken_.back().end <= start && std::ssize(taken_) < most) [[likely]]
    return taken_.push_back({start, end}), duration;
  const std::ptrdiff_t at = first_ending_after(start);
  stretch joined{start, end};
  auto last = taken_.begin() + at;
  for (; last != taken_.end() && last->start < end; ++last) {
    duration -= std::min(end, last->end) - std::max(start, last->start);
    joined = {std::min(joined.start, last->start), std::max(joined.end, last->end)};
  }
  taken_.insert(taken_.erase(taken_.begin() + at, last), joined);

  // Another thread's buffer can come late. Its neighbourhood stays, and so does the present.
  if (std::ssize(taken_) > most) {
    const auto from = at >= half + near ? taken_.begin() : taken_.end() - near - half;
    forgotten_ = {std::min(forgotten_.start, from->start), std::max(forgotten_.end, from[half - 1].end)};
    taken_.erase(from, from + half);
  }
  return duration;
}

u64 stream_time::own_ns(const format::gpu_work& work) {
  constexpr std::size_t most_streams = 1024;
  if (const key its(work.device, work.stream); latest_ == nullptr || its != latest_key_) {
    if (streams_.size() >= most_streams && !streams_.contains(its)) streams_.erase(streams_.begin());
    latest_ = &streams_[latest_key_ = its];
  }
  return latest_->claim(work.start, work.duration);
}

}  // namespace kernlight::stream
