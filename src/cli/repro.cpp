#include "repro/repro.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "text/say.hpp"

namespace kernlight::cli {

action define_repro(CLI::App& command) {
  struct arguments {
    std::vector<std::string> files;
    std::string kernel, output;
    std::int64_t launch = -1;
  };
  const auto given = std::make_shared<arguments>();
  add_input_files(command, given->files);
  command.add_option("--kernel", given->kernel, "Its name, or a part that only it has")->required();
  command
      .add_option("--launch", given->launch,
                  "Which of its launches, from 0. By default the one whose tensors were kept, or else one with the "
                  "arguments that took most time")
      ->check(CLI::Range(std::int64_t{0}, INT64_MAX).description(""));
  command.add_option("-o,--output", given->output, "The script to write, or - for standard output")->required();

  return [given](const auto& /*wrapped*/) {
    const auto files = open_files(given->files);
    const topics::summary summary = read_summary(files);
    const std::string kernel = topics::resolve_kernel(summary, given->kernel);
    const repro::reproducer made = repro::make_reproducer(
        summary, kernel, given->launch < 0 ? std::nullopt : std::optional<std::uint64_t>(given->launch));
    write_output(given->output, files, [&](std::FILE* out) { fmt::print(out, "{}", made.script); });
    for (const std::string& warning : made.warnings) text::say("warning: " + warning);
    text::say(
        fmt::format("wrote launch {} of {} to {}. The script runs the kernel's source from the recording as code: "
                    "read it first if the recording is not your own.",
                    made.launch, kernel, given->output));
    return 0;
  };
}

}  // namespace kernlight::cli
