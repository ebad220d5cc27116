// Which calls of different ranks are the same collective.
#pragma once

#include <span>

#include "topics/collectives/log.hpp"

namespace kernlight::topics {

struct channel_member {
  std::size_t file;
  const call_series* series;
  u64 offset = 0;  // what turns its numbers into those of the first member

  // Null if it is not kept.
  [[nodiscard]] const timed_call* find(u64 number) const;
};

// One collective, as each member of its channel saw it.
struct matched_call {
  std::vector<const timed_call*> calls;
  std::vector<double> arrivals;  // in nanoseconds, from any origin
  double last_arrival = 0, transfer_ns = 0;

  [[nodiscard]] double waiting_ns(std::size_t member) const {
    return std::min<double>(last_arrival - arrivals[member], calls[member]->duration);
  }
};

// The ranks of a group that have a file, or the two ends of a row of messages.
struct channel {
  std::uint32_t group = 0;
  std::vector<channel_member> members;
  bool is_of_messages = false;
  bool is_whole = false;    // no rank is missing
  bool shares_gpu = false;  // one of them runs on the same GPU as another rank
  std::size_t hosts = 0;    // one without a name counts by itself

  // In the order of their numbers, for those that all members have kept and agree on.
  void for_each_match(const call_tables& tables, const std::function<void(const matched_call&)>& visit) const;
};

// They refer to the tables' series.
std::vector<channel> find_channels(const call_tables& tables, const std::vector<stream::file_facts>& files);

}  // namespace kernlight::topics
