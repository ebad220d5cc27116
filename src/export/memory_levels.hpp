// The counters of a timeline that show memory.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "format/records.hpp"

namespace kernlight::exporters {

class memory_levels {
 public:
  using u64 = format::u64;

  // The name and the new value of each counter of the row's device that it changes.
  std::vector<std::pair<std::string_view, u64>> changed_by(const format::allocation& row) {
    using enum format::memory_action;
    constexpr std::array<std::string_view, counters> names = {"allocated", "reserved", "from CUDA", "managed",
                                                              "pinned"};
    if (row.action == peak && (row.flags & format::allocation::repeats) != 0) return {};
    auto& [now, shown] = devices_[row.device];
    now[0] = row.allocated, now[1] = row.reserved;
    if (row.action == open) now[2] = now[3] = now[4] = 0;
    if (row.from >= format::allocator::device) {
      u64& level = now[row.from == format::allocator::managed ? 3 : row.from == format::allocator::pinned ? 4 : 2];
      if (row.action == allocate || row.action == hold) level += row.bytes;
      if (row.action == release) level -= std::min(level, row.bytes);
    }
    std::vector<std::pair<std::string_view, u64>> changes;
    // A balance is shown once it is whole.
    for (std::size_t at = 0; at < counters && row.action != open && row.action != hold; ++at) {
      if (std::exchange(shown[at], now[at]) != now[at]) changes.emplace_back(names[at], now[at]);
    }
    return changes;
  }

 private:
  static constexpr std::size_t counters = 5;
  std::map<u64, std::pair<std::array<u64, counters>, std::array<u64, counters>>> devices_;
};

}  // namespace kernlight::exporters
