#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <optional>

#include "text/say.hpp"

namespace kernlight::cli {

inline constexpr int exit_failed = 1, exit_wrong_usage = 2, exit_grew = 3;

using text::wrong_usage;

// Each adds its options to the subcommand, and returns what to run if that is chosen. A std::exception from it is
// printed and gives `exit_failed`. A subcommand with a COMMAND option gets those words as they were typed.
using action = std::function<int(const std::vector<std::string>& wrapped)>;

action define_run(CLI::App& command);
action define_report(CLI::App& command);
action define_top(CLI::App& command);
action define_control(CLI::App& command);
action define_info(CLI::App& command);
action define_export(CLI::App& command);
action define_view(CLI::App& command);
action define_diff(CLI::App& command);
action define_reduce(CLI::App& command);
action define_query(CLI::App& command);
action define_tables(CLI::App& command);
action define_proton(CLI::App& command);
action define_proton_output(CLI::App& command);
action define_repro(CLI::App& command);
action define_instrument(CLI::App& command);
action define_compile(CLI::App& command);
action define_doctor(CLI::App& command);

// Nothing, unless `kernlight compile` has had nvcc start this program in place of its compiler.
std::optional<int> run_as_cicc(std::vector<std::string> words);

inline void add_input_files(CLI::App& command, std::vector<std::string>& files) {
  command.add_option("FILE", files, "Recordings, other tools' traces, or folders of them")->required()->type_name("");
}

// What `run` writes, unless it is told otherwise.
inline void add_input_files_or_default(CLI::App& command, std::vector<std::string>& files) {
  files = {"kernlight.klt"};
  command.add_option("FILE", files, "Recordings, other tools' traces, or folders of them. kernlight.klt by default")
      ->type_name("");
}

}  // namespace kernlight::cli
