#include <sys/ioctl.h>
#include <unistd.h>

#include <thread>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "record/output_file.hpp"
#include "stream/open.hpp"
#include "stream/tail.hpp"
#include "text/figures.hpp"

namespace kernlight::cli {
namespace {

constexpr std::uint64_t recent_ns = 30'000'000'000;

// False once the job has ended.
bool print_screen(std::FILE* out, const std::vector<std::string>& names) {
  std::vector<stream::input> files = stream::open_inputs(names);
  std::uint64_t covered_ns = 0, running = 0;
  for (stream::input& file : files) {
    running += record::is_in_use(file.path) ? 1 : 0;
    if (file.fault.empty()) covered_ns = std::max(covered_ns, stream::keep_tail(file, recent_ns));
  }
  const topics::summary all = topics::summarize(files);
  const std::string state = running == 0        ? "ended"
                            : files.size() == 1 ? "running"
                                                : fmt::format("{} of {} processes running", running, files.size());
  report::write_text(
      out, describe_live(all, fmt::format("{}: {}. This is its last {}.",
                                          files.size() == 1 ? files[0].path.string() : all.files[0].command, state,
                                          text::duration(covered_ns))));
  return running > 0;
}

// It draws over the screen before, with no line wrapped and none below the last row.
bool redraw(const std::vector<std::string>& names) {
  char* text = nullptr;
  std::size_t size = 0;
  const auto release = [&](std::FILE* file) { std::fclose(file), std::free(text); };
  const std::unique_ptr<std::FILE, decltype(release)> memory(open_memstream(&text, &size), release);
  if (!memory) throw std::bad_alloc();
  const bool goes_on = print_screen(memory.get(), names);
  std::fflush(memory.get());
  winsize terminal{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
  std::string screen = "\033[H\033[?7l";
  std::istringstream lines({text, size});
  int rows = terminal.ws_row == 0 ? INT_MAX : terminal.ws_row;
  for (std::string line; --rows > 0 && std::getline(lines, line);) screen += "\033[K" + line + "\n";
  fmt::print("{}\033[J\033[?7h", screen);
  return goes_on;
}

}  // namespace

action define_top(CLI::App& command) {
  const auto files = std::make_shared<std::vector<std::string>>();
  add_input_files_or_default(command, *files);
  const CLI::Option* once = command.add_flag("--once")->description("Print one screen");
  return [files, once](const auto& /*wrapped*/) {
    const bool draws = once->count() == 0 && isatty(STDOUT_FILENO) != 0;
    while ((draws ? redraw(*files) : print_screen(stdout, *files)) && once->count() == 0) {
      if (!draws) fmt::print("\n");
      std::fflush(stdout);
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
    return 0;
  };
}

}  // namespace kernlight::cli
