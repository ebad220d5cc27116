#pragma once

#include <deque>
#include <functional>

#include "options/options.hpp"
#include "record/clock.hpp"

namespace kernlight::record {

// The stretches of time that a session keeps: after its delay, within its duration, and in the chosen occurrences of
// its scope or the bursts of its budget.
//
// Threads are drained one after another, so whether an instant lies in an occurrence is known only after a drain that
// began later. Until then its record is held.
class windows {
 public:
  windows(const options::retention& chosen, u64 session_start);

  // For each occurrence of a scope. The first returns true if that opens a window.
  bool entered(std::string_view scope, u64 start);
  void left(std::string_view scope, u64 start, u64 end);

  void begin_burst(u64 time) { chosen_ones_.emplace_back(time, never); }
  void end_burst(u64 time);

  [[nodiscard]] bool is_within_duration(u64 time) const { return kept_.has(time); }
  [[nodiscard]] bool covers(u64 time) const { return overlaps(time, time); }
  [[nodiscard]] bool overlaps(u64 start, u64 end) const;

  void hold(u64 time, std::function<void()> write) { held_.emplace_back(time, std::move(write)); }
  // Writes or drops what is held from before then.
  void release(u64 drain_start);

  // The end of the last window that has closed, or the session's start.
  [[nodiscard]] u64 closed_at() const { return closed_at_; }
  [[nodiscard]] bool any_opened(u64 now) const { return is_one_stretch() ? now >= kept_.first : !chosen_ones_.empty(); }

 private:
  static constexpr u64 never = ~u64{0};

  [[nodiscard]] bool is_one_stretch() const { return chosen_.only_scope.empty() && !chosen_.has_budget(); }

  const options::retention& chosen_;
  options::retention::stretch kept_;
  u64 closed_at_, occurrences_ = 0, released_until_ = 0;
  std::vector<u64> open_;                        // the starts of chosen occurrences
  std::deque<std::pair<u64, u64>> chosen_ones_;  // their union, in order
  std::vector<std::pair<u64, std::function<void()>>> held_;
};

}  // namespace kernlight::record
