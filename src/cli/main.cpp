#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "text/say.hpp"

namespace kernlight::cli {
namespace {

struct command {
  const char* name;
  const char* purpose;
  action (*define)(CLI::App&);
  const char* example;  // null for one that only kernlight itself runs
};

constexpr std::array<command, 17> commands = {{
    {"run", "Record a command", define_run, "kernlight run -o train.klt -- python train.py --steps 100"},
    {"report", "Show which kernels took the time, and which scopes launched them", define_report,
     "kernlight report train.klt --top 10 --filter gemm --sort mean"},
    {"top", "Show a running job's steps, kernels and findings", define_top, "kernlight top train.klt"},
    {"control", "Start, stop or save the recording of a running job", define_control,
     "kernlight control train.klt start --duration 10s"},
    {"view", "Write a page that shows it all, and works offline", define_view,
     "kernlight view train.klt -o train.html"},
    {"diff", "Show what got slower or faster, and what else changed", define_diff,
     "kernlight diff before.klt after.klt --fail-above 5"},
    {"query", "Answer a question in SQL", define_query,
     "kernlight query train.klt --sql 'SELECT module, sum(duration_ns) FROM kernels GROUP BY module'"},
    {"reduce", "", define_reduce, nullptr},
    {"tables", "", define_tables, nullptr},
    {"info", "Show what a recording holds and where it came from", define_info, "kernlight info train.klt"},
    {"export", "Convert recordings for another tool", define_export,
     "kernlight export train.klt --to chrome -o train.json"},
    {"repro", "Write a script that runs one recorded Triton launch alone", define_repro,
     "kernlight repro train.klt --kernel matmul -o matmul_repro.py"},
    {"compile", "Build CUDA C++ with probes in its kernels", define_compile,
     "kernlight compile --mode auto -- nvcc -arch=native solver.cu -o solver"},
    {"instrument", "Put probes into a PTX file", define_instrument,
     "kernlight instrument in.ptx -o out.ptx --mode auto"},
    {"proton", "Run a program whose `import triton.profiler` gives kernlight's", define_proton,
     "kernlight proton -- python matmul.py"},
    {"proton-output", "", define_proton_output, nullptr},
    {"doctor", "Check what works on this machine", define_doctor, "kernlight doctor"},
}};

// Where the COMMAND of a subcommand begins. CLI11 would take options from it, and split words such as "[a,b]".
int start_of_wrapped(CLI::App& app, int argc, char** argv) {
  const auto chosen = app.get_subcommands([&](const CLI::App* each) { return argc > 1 && each->check_name(argv[1]); });
  if (chosen.empty() || chosen[0]->get_option_no_throw("COMMAND") == nullptr) return argc;
  for (int at = 2; at < argc; ++at) {
    const std::string word = argv[at];
    if (word == "--") return at + 1;
    if (!word.starts_with('-')) return at;
    const CLI::Option* option = chosen[0]->get_option_no_throw(word);
    if (option != nullptr && option->get_items_expected_min() > 0) ++at;
  }
  return argc;
}

int dispatch(int argc, char** argv) {
  CLI::App app("A GPU kernel profiler that is cheap enough to leave on.", "kernlight");
  app.set_version_flag("--version", "kernlight " KERNLIGHT_VERSION);
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, action> actions;
  std::string examples = "Examples:";
  for (const command& each : commands) {
    CLI::App* subcommand = app.add_subcommand(each.name, each.purpose);
    actions[subcommand] = each.define(*subcommand);
    if (each.example == nullptr) {
      subcommand->group("");
      continue;
    }
    subcommand->footer(fmt::format("Example:\n  {}", each.example));
    examples += fmt::format("\n  {}", each.example);
  }
  app.footer(examples);
  const int wrapped = start_of_wrapped(app, argc, argv);
  try {
    app.parse(std::min(argc, wrapped + 1), argv);
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    text::say(
        fmt::format("{}. See `kernlight {}--help`.", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " "));
    return exit_wrong_usage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_wrong_usage;
  }
  return actions.at(app.get_subcommands()[0])({argv + wrapped, argv + argc});
}

}  // namespace
}  // namespace kernlight::cli

int main(int argc, char** argv) {
  try {
    if (const auto status = kernlight::cli::run_as_cicc({argv, argv + argc})) return *status;
    return kernlight::cli::dispatch(argc, argv);
  } catch (const kernlight::cli::wrong_usage& error) {
    kernlight::text::say(error.what());
    return kernlight::cli::exit_wrong_usage;
  } catch (const kernlight::text::already_told&) {
    return kernlight::cli::exit_failed;
  } catch (const std::exception& error) {
    kernlight::text::say(error.what());
    return kernlight::cli::exit_failed;
  }
}
