#include "record/windows.hpp"

#include <algorithm>
#include <utility>

namespace kernlight::record {

windows::windows(const options::retention& chosen, u64 session_start)
    : chosen_(chosen), kept_(chosen.kept_from(session_start)), closed_at_(session_start) {}

bool windows::entered(std::string_view scope, u64 start) {
  if (scope != chosen_.only_scope || scope.empty()) return false;
  if (!chosen_.chooses(occurrences_++)) return false;
  open_.push_back(start);
  // Another thread's occurrences may reach past this one's start.
  u64 from = start;
  for (; !chosen_ones_.empty() && chosen_ones_.back().second >= start; chosen_ones_.pop_back())
    from = std::min(from, chosen_ones_.back().first);
  chosen_ones_.emplace_back(from, never);
  return open_.size() == 1 && start > closed_at_;
}

void windows::left(std::string_view scope, u64 start, u64 end) {
  const auto found = std::find(open_.begin(), open_.end(), start);
  if (found == open_.end() || scope != chosen_.only_scope) return;
  open_.erase(found);
  closed_at_ = std::max(closed_at_, end);
  if (open_.empty()) chosen_ones_.back().second = closed_at_;
}

// What has been written stays within it, so that those launches get their GPU times.
void windows::end_burst(u64 time) { chosen_ones_.back().second = closed_at_ = std::max(time, released_until_); }

bool windows::overlaps(u64 start, u64 end) const {
  if (!kept_.overlaps(start, end)) return false;
  const auto next = std::partition_point(chosen_ones_.begin(), chosen_ones_.end(),
                                         [&](const auto& each) { return each.second < start; });
  return is_one_stretch() || (next != chosen_ones_.end() && next->first <= end);
}

void windows::release(u64 drain_start) {
  released_until_ = drain_start;
  for (auto& [time, write] : std::exchange(held_, {})) {
    if (time > drain_start) {
      held_.emplace_back(time, std::move(write));
    } else if (covers(time)) {
      write();
    }
  }
  constexpr std::size_t most_remembered = 1U << 16;
  while (chosen_ones_.size() > most_remembered) chosen_ones_.pop_front();
}

}  // namespace kernlight::record
