// Lines up the wall clocks of different hosts.
#pragma once

#include "topics/collectives/collectives.hpp"

namespace kernlight::topics {

// What is added to a file's wall clock, to line it up with the others.
struct clock_shift {
  enum method : std::uint8_t { wall_clock, same_host, collectives };

  std::int64_t shift_ns = 0;
  std::optional<u64> uncertainty_ns;
  method by = wall_clock;
};

// One for each file. Files that no chain of shared hosts and groups joins to the first are lined up among themselves.
std::vector<clock_shift> align_clocks(const collectives& found, const std::vector<stream::file_facts>& files);

}  // namespace kernlight::topics
