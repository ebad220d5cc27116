// When, and by which thread, the work at hand was launched.
#pragma once

#include <vector>

#include "format/records.hpp"

namespace kernlight::stream {

// It remembers the latest launches: more than a second's worth at the highest rate.
class launch_times {
 public:
  struct entry {
    format::u64 time = 0;
    std::uint32_t id = 0, thread = 0;
  };

  void add(const format::launch& launch) {
    const std::size_t at = launch.id % most;
    if (at >= entries_.size()) [[unlikely]]
      grow_to(at);
    entries_[at] = {launch.time, static_cast<std::uint32_t>(launch.id), static_cast<std::uint32_t>(launch.thread)};
  }
  // Null if it is not known.
  [[nodiscard]] const entry* find(format::u64 id) const {
    const std::size_t at = id % most;
    return id != 0 && at < entries_.size() && entries_[at].id == static_cast<std::uint32_t>(id) ? &entries_[at]
                                                                                                : nullptr;
  }

 private:
  static constexpr std::size_t most = 1U << 18;

  [[gnu::noinline]] void grow_to(std::size_t at) {
    entries_.reserve(most);  // pages cost nothing until they are used
    entries_.resize(std::min(most, at + 1024));
  }

  std::vector<entry> entries_;
};

}  // namespace kernlight::stream
