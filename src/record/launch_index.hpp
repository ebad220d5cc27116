#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "format/records.hpp"
#include "record/calls.hpp"
#include "record/position.hpp"

namespace kernlight::record {

struct indexed_launch {
  u64 id = 0;  // 0: an empty slot
  u64 time = 0;
  u32 correlation = 0, name = 0, stream = 0;
  audience_id audience = 0;
  position where;
  format::operation operation = format::operation::kernel;
  bool answered = false;  // no more GPU records are expected
  call_pointer call;      // until then
};

// Finds the launch that a GPU record belongs to, in bounded memory.
//
// Correlation ids count up, so recent launches sit in a table indexed by their low bits. A launch that is pushed
// out unanswered, such as a long kernel or a graph, moves to a map. The map forgets its older half when full.
class launch_index {
 public:
  const indexed_launch& add(indexed_launch&& launch) {
    if (recent_.empty()) recent_.resize(slots);
    indexed_launch& slot = recent_[launch.correlation % slots];
    if (slot.id != 0 && !slot.answered) {
      if (waiting_.size() >= slots) waiting_longer_ = std::exchange(waiting_, {});
      waiting_[slot.correlation] = slot;
    }
    return slot = std::move(launch);
  }

  indexed_launch* find(u32 correlation) {
    if (recent_.empty()) return nullptr;
    indexed_launch& slot = recent_[correlation % slots];
    if (slot.id != 0 && slot.correlation == correlation) [[likely]]
      return &slot;
    for (auto* map : {&waiting_, &waiting_longer_}) {
      if (const auto found = map->find(correlation); found != map->end()) return &found->second;
    }
    return nullptr;
  }

  // No record says that a graph's replay is over, so it is taken to be once a later launch has work.
  [[nodiscard]] u64 first_unanswered(u64 since, u64 latest_answered) const {
    u64 first = ~u64{0};
    const auto look_at = [&](const indexed_launch& it) {
      const bool is_open = it.operation == format::operation::graph ? it.time >= latest_answered
                                                                    : it.operation == format::operation::kernel;
      if (it.id != 0 && !it.answered && it.time >= since && is_open) first = std::min(first, it.time);
    };
    for (const indexed_launch& each : recent_) look_at(each);
    for (const auto* map : {&waiting_, &waiting_longer_}) {
      for (const auto& each : *map) look_at(each.second);
    }
    return first;
  }

 private:
  static constexpr std::size_t slots = 1U << 16;

  std::vector<indexed_launch> recent_;
  std::unordered_map<u32, indexed_launch> waiting_, waiting_longer_;
};

}  // namespace kernlight::record
