// The job that a process belongs to, and its place in it.
#pragma once

#include <optional>
#include <string>

#include "record/clock.hpp"

namespace kernlight::record {

// What all files of a job share. Processes inherit it from whoever began the run.
struct job_identity {
  u64 run = 0;     // random: one `kernlight run`, or one session that a program started
  u64 launch = 0;  // the launcher's name for the job, hashed, which the runs of its ranks share. 0: it gives none

  static job_identity begin();
  [[nodiscard]] std::string packed() const;
  static job_identity unpack(const std::string& text);
};

// A process's rank in a job of several, as its launcher set it.
struct job_rank {
  u64 number = 0, ranks = 0;  // 0 ranks: unknown

  static std::optional<job_rank> of_this_process();
};

std::optional<u64> number_in(const char* name);

std::string host_name();

}  // namespace kernlight::record
