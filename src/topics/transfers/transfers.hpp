// Copies and memsets, by kind.
#pragma once

#include "topics/question.hpp"

namespace kernlight::topics {

struct transfer_row {
  stats::distribution durations;
  u64 bytes = 0;
  stats::distribution steady;  // the same in steady steps, of the files that have those
  u64 steady_bytes = 0;
  u64 stalling = 0, stalling_ns = 0;  // the copies that the host waits for, after the warm-up: pageable or blocking
  u64 blocking = 0;                   // of those, the ones that were not asked for asynchronously

  void fields(auto& visit) { visit(durations, bytes, steady, steady_bytes, stalling, stalling_ns, blocking); }
};

class transfers {
 public:
  static constexpr auto name = "transfers";

  void read(const format::transfer& transfer, stream::context& in);
  void merge(transfers& part, const stream::placement& at);
  void fields(auto& visit) { visit(rows, stalling_ns, stalling_lines); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  std::map<std::string, transfer_row> rows;
  stream::by_node<u64> stalling_ns;
  std::map<std::pair<std::string, u64>, u64> stalling_lines;  // the same, by file and line

 private:
  std::map<std::tuple<format::operation, format::memory, format::memory>, transfer_row*> of_kind_;
};

}  // namespace kernlight::topics
