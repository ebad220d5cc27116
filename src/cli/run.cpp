#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "cli/commands.hpp"
#include "cli/launching.hpp"
#include "cli/run_files.hpp"
#include "cuda/injection.hpp"
#include "cuda/libraries.hpp"
#include "record/placement.hpp"
#include "subprocess/child.hpp"
#include "subprocess/installation.hpp"
#include "text/say.hpp"

namespace kernlight::cli {
namespace fs = std::filesystem;
namespace {

struct arguments {
  std::string output = "kernlight.klt";
  options::texts recording;
  std::vector<std::string> command;
};

void set_environment(const record::session_plan& plan) {
  setenv(record::run_variable::output, plan.main_path.c_str(), 1);
  setenv(record::run_variable::job, plan.job.packed().c_str(), 1);
  unsetenv(record::run_variable::rank_holder);
  setenv(record::run_variable::options, options::pack(plan.given).c_str(), 1);
  setenv(record::run_variable::pid, std::to_string(getpid()).c_str(), 1);
  for (const char* variable : {cuda::cuda_injection_variable, cuda::nvtx_injection_variable}) {
    if (cuda::foreign_injection(variable).empty()) setenv(variable, subprocess::library_path().c_str(), 1);
  }
  if (fs::exists(subprocess::bootstrap_folder())) put_bootstrap_on_path();
}

void warn_before_start() {
  if (const auto cause = cuda::why_no_gpu()) {
    text::say(fmt::format("{} {}", *cause, format::note::host_only));
  } else if (const std::string other = cuda::foreign_injection(cuda::cuda_injection_variable); !other.empty()) {
    text::say(cuda::describe_foreign_injection(other));
  }
}

// Recorded processes look for the request. The signal itself would kill a command that has no handler for it.
bool on_signal(const record::session_plan& plan, int signal, pid_t command) {
  if (signal != plan.options.retention.snapshot_signal) return true;
  std::ofstream(record::snapshot_requests_path(plan.main_path, plan.job), std::ios::app) << '\n';
  return subprocess::handles_signal(command, signal);
}

int run(const arguments& given) {
  if (!fs::exists(subprocess::library_path())) {
    throw std::runtime_error(
        fmt::format("{} is missing. Install kernlight again.", subprocess::library_path().string()));
  }
  const record::session_plan plan{.main_path = record::exact_recording_path(given.output),
                                  .origin = record::origin::command,
                                  .given = given.recording,
                                  .job = record::job_identity::begin()};
  if (plan.options.context == format::context::python && !fs::exists(subprocess::bootstrap_folder())) {
    throw std::runtime_error("--context python needs the Python package. Use the kernlight command that pip installs.");
  }
  check_output(plan.main_path);
  record::process_description command(plan);
  command.command = text::for_shell(given.command);
  record::look_back(plan.main_path, command.numbers);
  warn_before_start();

  int status = 0;
  try {
    status =
        subprocess::run_child(given.command, {[&] { set_environment(plan); },
                                              [&](pid_t pid) { command.numbers.pid = static_cast<format::u64>(pid); },
                                              [&](int signal, pid_t pid) { return on_signal(plan, signal, pid); }});
  } catch (const subprocess::cannot_execute& error) {
    return refuse_to_run(given.command[0], error.code);
  }

  try {
    settle_files(plan, command, status);
  } catch (const std::exception& error) {
    text::say(error.what());
  }
  subprocess::end_like(status);
}

}  // namespace

action define_run(CLI::App& command) {
  const auto given = std::make_shared<arguments>();
  command.add_option("-o,--output", given->output,
                     "The recording; kernlight.klt by default. An earlier one is kept as .old");
  for (const options::option& each : options::all()) {
    const auto keep = [given, &each](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) given->recording.emplace(each.name, text);
    };
    if (each.value_name == nullptr) {
      const char* text = each.kind == options::option::on_by_default ? "false" : "true";
      command.add_flag_callback(each.flag(), [keep, text] { keep({text}); }, each.help);
    } else if (each.kind == options::option::repeats) {
      command.add_option_function<std::vector<std::string>>(each.flag(), keep, each.help)->allow_extra_args(false);
    } else {
      command
          .add_option_function<std::string>(
              each.flag(), [keep](const std::string& text) { keep({text}); }, each.help)
          ->type_name(each.value_name);
    }
  }
  command.add_option("COMMAND", "The program and its arguments, after --")->type_name("")->required();
  return [given](const std::vector<std::string>& wrapped) {
    given->command = wrapped;
    try {
      options::warn_of(options::read(given->recording).modes);
    } catch (const std::invalid_argument& error) {
      throw wrong_usage(fmt::format("{} See `kernlight run --help`.", error.what()));
    }
    return run(*given);
  };
}

}  // namespace kernlight::cli
