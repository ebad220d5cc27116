#include "record/job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <random>
#include <sstream>

#include "format/hash.hpp"
#include "text/environment.hpp"
#include "text/scan.hpp"

namespace kernlight::record {
namespace {

struct launcher {
  const char *rank, *size;
  std::array<const char*, 2> ids;
};

// The innermost first: torchrun's workers under srun have the variables of both.
constexpr std::array<launcher, 4> launchers = {{
    {"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", ""}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"PMI_RANK", "PMI_SIZE", {"PMI_JOBID", "SLURM_STEP_ID"}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_STEP_ID", ""}},
}};

const launcher* find_launcher() {
  for (const launcher& each : launchers) {
    // A batch script has SLURM_PROCID too, but no step.
    const bool is_started = number_in(each.size) || &each != &launchers.back();
    if (number_in(each.rank) && number_in(each.size) != 1U && is_started) return &each;
  }
  return nullptr;
}

u64 launch_id() {
  const launcher* started_by = find_launcher();
  if (started_by == nullptr) return 0;
  std::string ids;
  for (const char* name :
       {"SLURM_JOB_ID", "SLURM_RESTART_COUNT", "PBS_JOBID", "LSB_JOBID", started_by->ids[0], started_by->ids[1]}) {
    const std::string id = text::variable(name);
    if (!id.empty() && id != "none") ids += fmt::format("{}={} ", name, id);  // torchrun's default is "none"
  }
  return ids.empty() ? 0 : format::hash(ids);
}

}  // namespace

std::optional<u64> number_in(const char* name) { return text::whole_number(text::variable(name)); }

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

job_identity job_identity::begin() {
  std::random_device noise;
  return {std::uniform_int_distribution<u64>(1)(noise), launch_id()};
}

std::string job_identity::packed() const { return fmt::format("{} {}", run, launch); }

job_identity job_identity::unpack(const std::string& text) {
  job_identity job;
  return std::istringstream(text) >> job.run >> job.launch ? job : begin();
}

std::optional<job_rank> job_rank::of_this_process() {
  const launcher* started_by = find_launcher();
  if (started_by == nullptr) return std::nullopt;
  return job_rank{number_in(started_by->rank).value_or(0), number_in(started_by->size).value_or(0)};
}

}  // namespace kernlight::record
