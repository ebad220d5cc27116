// Follows each collective from its call to its end, and writes it then. One that takes long is announced before.
#pragma once

#include <map>

#include "record/launch_index.hpp"
#include "record/sink.hpp"

namespace kernlight::record {

class collective_writer {
 public:
  using audiences = std::function<const std::vector<sink*>&(audience_id)>;

  explicit collective_writer(audiences files_of) : files_of_(std::move(files_of)) {}

  // Each takes the words of its event, and returns their end.
  const u64* begin(event_header header, const u64* words, tick_converter& clock);
  const u64* end_on_host(event_header header, const u64* words);
  void on_return(u64 thread);
  // All threads must have been drained after those ticks.
  void settle(u64 until_ticks, tick_converter& clock);

  // A thread's collectives belong to the next kernel of NCCL's that it launches.
  void on_launch(u64 thread, const indexed_launch& launch) {
    if (!unlaunched_.empty()) [[unlikely]]
      join(thread, launch);
  }
  // The launch failed, or was captured into a graph.
  void on_withdraw(const indexed_launch& launch);
  // `captured_by` is the correlation id of the launch that became its node.
  void on_kernel(const format::kernel& kernel, const indexed_launch& launch, u32 captured_by) {
    if (!launched_.empty() || !captured_.empty()) [[unlikely]]
      finish(kernel, launch, captured_by);
  }

  // Those that began before that time. With a file, for that one alone.
  void announce(u64 before, const sink* only = nullptr);

 private:
  struct entry {
    format::collective row;
    position where;
    audience_id audience = 0;

    bool has_returned = false;
    std::optional<u64> announced_with;  // these flags
  };
  using batch = std::vector<entry>;
  struct host_end {
    u64 end_ticks, start_ticks, work;
    bool has_failed;
  };

  void join(u64 thread, const indexed_launch& launch);
  void finish(const format::kernel& kernel, const indexed_launch& launch, u32 captured_by);
  template <class Record>
  void write(const entry& of, Record row, const sink* only = nullptr);

  audiences files_of_;
  std::map<u64, batch> unlaunched_, launched_, captured_;  // by thread, by launch, and by correlation id
  std::map<std::pair<u64, u64>, entry> on_host_;           // by work, and the ticks at which it began
  std::vector<host_end> host_ends_;
  u64 last_id_ = 0;
};

}  // namespace kernlight::record
