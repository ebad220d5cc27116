// Makes the log of one file.
#pragma once

#include "topics/collectives/log.hpp"

namespace kernlight::topics {

class collective_reader {
 public:
  explicit collective_reader(stream::context& in) : in_(in) {}

  void add(const format::collective& collective);
  void add(const format::open_collective& collective);
  void add_unnamed(const format::kernel& kernel, const stream::symbol& symbol);
  void add(const format::pause& pause);
  void add(const format::operator_call& call) {
    if (call.start + call.duration > seen_at_ && in_.sites[call.site].line != nullptr)
      seen_at_ = call.start + call.duration, seen_site_ = call.site;
  }
  void add(const format::scope& scope) {
    if ((scope.flags & (format::scope::unfinished | format::scope::may_leak)) == format::scope::unfinished &&
        scope.start >= open_since_)
      open_since_ = scope.start, open_path_ = scope.path;
  }
  call_tables finish();

 private:
  struct growing {
    call_series series;
    std::deque<timed_call> latest;
    u64 latest_time = 0;                           // of its last finished
    u64 site = 0, launch = 0, end = 0, bytes = 0;  // of the one before
  };

  std::uint32_t group_of(const format::collective_call& call);
  std::uint32_t key_of(const format::collective_call& call, std::uint32_t group);
  growing* series_of(const format::collective_call& call, std::uint32_t group, collective_kind kind);
  void note_row(growing& its, const format::collective& collective, call_sums& sums);
  void keep(growing& its, const timed_call& call);
  void name_rank();
  void note_open_calls();

  stream::context& in_;
  call_tables made_;
  rank_log log_;
  std::map<std::array<u64, 5>, std::uint32_t> groups_;
  std::map<std::array<u64, 6>, std::uint32_t> keys_;
  std::map<std::pair<std::uint32_t, u64>, std::set<u64>> sizes_;
  std::map<std::array<u64, 3>, growing> series_;
  std::map<u64, std::pair<growing*, open_call>> open_;  // by id
  std::size_t kept_ = 0;
  bool has_records_ = false;
  std::int64_t unexplained_sends_ = 0;  // torch.profiler's traces say nothing of the kernel of a batch
  u64 host_until_ = 0, paused_until_ = 0, seen_at_ = 0, seen_site_ = 0, open_since_ = 0, open_path_ = 0;
};

}  // namespace kernlight::topics
