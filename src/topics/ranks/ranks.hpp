// The files of one job, side by side.
#pragma once

#include "stream/steps.hpp"
#include "topics/ranks/clocks.hpp"
#include "topics/ranks/lateness.hpp"

namespace kernlight::topics {

struct rank_row {
  std::size_t file;
  u64 compute_ns = 0, communication_ns = 0, overlapped_ns = 0;
  std::string straggles;   // why, if it does
  std::size_t cycles = 1;  // the files of its process, of which `file` is the first
};

class ranks {
 public:
  static constexpr auto name = "ranks";

  void begin_file(const stream::step_plan& plan, stream::context& /*in*/) { is_on_host_ = !plan.has_gpu_work; }
  void read(const format::kernel& kernel, stream::context& in) {
    if (const stream::symbol& its = in.symbol_of(kernel.name); in.is_steady && !its.is_collective)
      meter_.add(kernel, its, in.own_ns);
  }
  void read(const format::operator_call& call, stream::context& in) {
    if (is_on_host_ && in.is_steady) meter_.add(call, in);
  }
  void end_file(stream::context& in) { work_ = {std::exchange(meter_, {}).finish(in)}; }
  void merge(ranks& part, const stream::placement& at);
  void finish(const summary& all);
  void fields(auto& visit) { visit(work_); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  // One for each process with GPU work or collectives. Empty unless there are two, or one with collectives.
  std::vector<rank_row> rows;
  lateness late;
  // For each file, what turns its times into nanoseconds since the earliest start, and that start in Unix time.
  std::vector<u64> offsets;
  u64 origin = 0;

 private:
  void list_rows(const summary& all);
  void compare_totals(const summary& all);

  bool is_on_host_ = false;
  workload_meter meter_;
  std::vector<workload> work_;
  std::vector<clock_shift> clocks_;
};

}  // namespace kernlight::topics
