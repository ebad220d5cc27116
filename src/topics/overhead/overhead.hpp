// What recording has cost the run and, with a budget, how far its sample can be trusted.
#pragma once

#include "stats/margin.hpp"
#include "stream/steps.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

class overhead {
 public:
  static constexpr auto name = "overhead";

  void begin_file(const stream::step_plan& plan, stream::context& /*in*/) {
    burst_steps_ = plan.burst_steps, first_timed_ = plan.first_end;
  }
  void read(const format::operator_call& /*call*/, stream::context& in) {
    ++operators_, steady_operators_ += in.is_steady ? 1 : 0;
  }
  void read(const format::kernel& kernel, stream::context& in) {
    replayed_ += kernel.graph != 0 ? 1 : 0;
    if (!burst_steps_.empty() && in.is_steady) sample(kernel, in);
  }
  void read(const format::paced_step& step, stream::context& /*in*/) {
    timed_steps_ += step.end >= first_timed_ ? 1 : 0;
  }
  void end_file(stream::context& in);
  void merge(overhead& part, const stream::placement& at);
  void fields(auto& visit) {
    visit(host_ns, steady_host_ns, active_ns, bursts, traced_ns, measured_ns, assumed_ns, paused_ns, margins);
  }
  void describe(const question& asked, report::section& into) const;

  // Of all files. The first two are of those without a budget, from their counts.
  u64 host_ns = 0, steady_host_ns = 0;
  // These are of those with one. The last is the most that a CUPTI which was only paused has cost.
  u64 active_ns = 0, bursts = 0, traced_ns = 0, measured_ns = 0, assumed_ns = 0, paused_ns = 0;
  std::map<std::string, stats::margin> margins;  // of the kernels' steady totals

 private:
  void sample(const format::kernel& kernel, stream::context& in);
  void describe_budget(const question& asked, report::section& into) const;

  // While a file is read.
  u64 operators_ = 0, steady_operators_ = 0, replayed_ = 0, first_timed_ = 0, timed_steps_ = 0;
  std::vector<u64> burst_steps_;
  std::map<const stream::symbol*, std::vector<u64>> by_burst_;
};

}  // namespace kernlight::topics
