// The files of one job, side by side.
#pragma once

#include "topics/question.hpp"

namespace kernlight::topics {

// What is added to a file's wall clock, to line it up with the others.
struct clock_shift {
  enum method : std::uint8_t { wall_clock, same_host, collectives };

  std::int64_t shift_ns = 0;
  std::optional<u64> uncertainty_ns;
  method by = wall_clock;
};

struct rank_row {
  std::size_t file;
  u64 compute_ns = 0, communication_ns = 0, overlapped_ns = 0;
  std::string straggles;  // why, if it does
};

class ranks {
 public:
  static constexpr auto name = "ranks";

  void read(const format::kernel& kernel, stream::context& in) {
    if (const stream::symbol& its = in.symbol_of(kernel.name); its.is_collective) [[unlikely]]
      add_collective(its, in.facts.on_wall_clock(kernel.start + kernel.duration));
  }
  void merge(ranks& part, const stream::placement& /*at*/) { ends_.push_back(std::move(part.own_ends_)); }
  void finish(const summary& all);
  void fields(auto& visit) { visit(own_ends_); }
  void describe(const question& asked, report::section& into) const;

  // One for each file with GPU work. Empty unless there are two, or one with collectives.
  std::vector<rank_row> rows;
  // For each file, what turns its times into nanoseconds since the earliest start, and that start in Unix time.
  std::vector<u64> offsets;
  u64 origin = 0;

 private:
  // When some collectives ended, on the wall clock. The keys stand for their names and numbers, so ranks keep the same.
  using collective_ends = std::map<u64, u64>;

  void add_collective(const stream::symbol& kernel, u64 end);
  void align_clocks(const std::vector<stream::file_facts>& of);
  void compare(const summary& all);

  collective_ends own_ends_;
  std::map<std::size_t, u64> counts_;  // by symbol
  std::vector<collective_ends> ends_;
  std::vector<clock_shift> clocks_;
};

}  // namespace kernlight::topics
