// Which rank the others wait for, and why.
#pragma once

#include "topics/question.hpp"
#include "topics/ranks/workload.hpp"

namespace kernlight::topics {

struct delay {
  // Such as "20.1 ms late in 96% of steps: waiting for data at train.py:41".
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] double cost_ns() const { return static_cast<double>(late_ns) * share; }

  u64 late_ns = 0;   // the median of those rounds in which it is late
  double share = 0;  // of all rounds
  u64 rounds = 0;
  bool are_steps = false;  // or else collectives
  bool has_gpu = false;

  std::optional<host_place> cause;
  u64 cause_ns = 0;            // by which that part of its budget is over the others', in a late round
  bool works_alike = false;    // it runs just what the others do
  std::size_t ranks_late = 1;  // more, if they take turns
};

struct lateness {
  // Then a faster GPU gains nothing.
  [[nodiscard]] bool waits_for_a_host() const;

  std::map<std::size_t, delay> stragglers;  // by file
  std::optional<delay> moving;
  std::set<std::size_t> judged;  // the files that were compared in some group
  // The share of communication without overlap that would stay if all ranks arrived together.
  std::optional<double> transfer_share;
};

// Whether two ranks have different jobs, as the stages of a pipeline do.
bool have_other_jobs(const summary& all, const std::vector<workload>& work, std::size_t one, std::size_t other);

lateness find_lateness(const summary& all, const std::vector<workload>& work);

}  // namespace kernlight::topics
