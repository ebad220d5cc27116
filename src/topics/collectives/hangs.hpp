// Collectives that never finished, and those on which the ranks do not agree.
#pragma once

#include "topics/collectives/channels.hpp"

namespace kernlight::topics {

// Ranks of which the same is to be said.
using files_by_words = std::map<std::string, std::vector<std::size_t>>;

struct disagreement {
  u64 number = 0;
  files_by_words called;
  bool is_only_of_lines = false;
};

struct stuck_collective {
  const channel* its;
  open_call call;
  std::optional<u64> stuck_ns;  // none if it has finished, though the ranks disagreed
  std::optional<disagreement> differs;
  u64 first_open = 0;  // the first that no rank is known to have finished
  files_by_words entered, elsewhere;
  std::vector<u64> without_file;
  bool waits_for_the_program = false;  // some rank is in no collective at all
};

// Those that may be the cause of others come first.
std::vector<stuck_collective> find_hangs(const std::vector<channel>& channels, const call_tables& tables,
                                         const std::vector<stream::file_facts>& files);

}  // namespace kernlight::topics
