#include "record/process.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "format/hash.hpp"
#include "text/environment.hpp"
#include "text/escape.hpp"
#include "text/scan.hpp"

namespace kernlight::record {
namespace {

// A rank's helpers inherit its variables, but are not the rank. A rank that differs from the one above was launched by
// that process. With one rank on each node, only torchrun's id tells its worker from it.
void take_rank(session_plan& plan) {
  const auto rank = job_rank::of_this_process();
  const std::string place =
      rank ? fmt::format("{}/{} {}", rank->number, rank->ranks, text::variable("TORCHELASTIC_RUN_ID")) : "none";
  const std::string holder = text::variable(run_variable::rank_holder);
  const u64 holder_pid = text::whole_number(text::before(holder, " ")).value_or(0);
  if (rank && holder_pid != static_cast<u64>(getpid())) {  // after an exec, it is this process itself
    if (text::after(holder, " ") == place) {
      plan.origin = origin::child;
      return;
    }
    plan.launcher_pid = holder_pid;
  }
  setenv(run_variable::rank_holder, fmt::format("{} {}", getpid(), place).c_str(), 1);
}

}  // namespace

std::optional<session_plan> plan_from_environment() {
  if (text::variable(run_variable::output).empty()) return std::nullopt;
  session_plan plan{.main_path = text::variable(run_variable::output),
                    .at_load = true,
                    .of_run = true,
                    .given = options::unpack(text::variable(run_variable::options))};
  plan.job = job_identity::unpack(text::variable(run_variable::job));
  plan.origin = number_in(run_variable::pid) == static_cast<u64>(getpid()) ? origin::command : origin::descendant;
  take_rank(plan);
  return plan;
}

process_description::process_description(const session_plan& plan) : host(host_name()) {
  numbers.pid = static_cast<u64>(getpid());
  numbers.parent_pid = static_cast<u64>(getppid());
  numbers.role = plan.always_has_file() ? format::role::main : format::role::worker;
  if (const auto rank = job_rank::of_this_process()) {
    numbers.rank_plus_one = rank->number + 1;
    numbers.ranks = rank->ranks;
    if (plan.origin != origin::child) numbers.role = format::role::rank;
  }
  numbers.run = plan.job.run;
  numbers.launch = plan.job.launch;
  numbers.name = format::hash(plan.main_path.filename().native());
  numbers.launcher_pid = plan.launcher_pid;
  numbers.overhead_ppm = plan.options.retention.overhead_ppm;
  numbers.context = plan.options.context;
  numbers.flags = format::process::knows_triton;
  if (!plan.options.keeps(options::arguments)) numbers.flags |= format::process::without_arguments;
  if (!plan.options.keeps(options::source)) numbers.flags |= format::process::without_source;
  if (plan.options.keeps(options::operators)) numbers.flags |= format::process::with_operators;
  if (plan.options.retention.max_bytes != 0 && !plan.always_has_file()) numbers.flags |= format::process::shares_cap;
  for (const modes::mode& each : plan.options.modes.all()) modes += (modes.empty() ? "" : " ") + to_string(each);
  numbers.start = now_ns();
  numbers.unix_start = now_ns(CLOCK_REALTIME);

  std::ifstream arguments("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(arguments, word, '\0');) words.push_back(word);
  command = text::for_shell(words);
}

format::process process_description::record() const {
  format::process record = numbers;
  record.host = host;
  record.command = command;
  record.modes = modes;
  record.writer = "kernlight " KERNLIGHT_VERSION;
  return record;
}

}  // namespace kernlight::record
