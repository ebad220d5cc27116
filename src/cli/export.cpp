#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "interop/chrome.hpp"
#include "interop/hatchet.hpp"
#include "text/say.hpp"

namespace kernlight::cli {

action define_export(CLI::App& command) {
  struct options {
    std::vector<std::string> files;
    std::string to, output;
  };
  static const std::map<std::string, decltype(&interop::export_chrome)> exporters = {
      {"chrome", interop::export_chrome}, {"hatchet", interop::export_hatchet}};
  const auto given = std::make_shared<options>();
  add_input_files(command, given->files);
  command
      .add_option("--to", given->to,
                  "chrome: a timeline for ui.perfetto.dev or chrome://tracing. hatchet: a tree for proton-viewer")
      ->required()
      ->check(CLI::IsMember(exporters));
  command.add_option("-o,--output", given->output, "The file to write, or - for standard output")->required();

  return [given](const auto& /*wrapped*/) {
    const auto paths = analysis::find_recordings(given->files);
    std::vector<std::string> warnings;
    write_output(given->output, paths, [&](std::FILE* out) {
      with_progress("exporting",
                    [&](const auto& progress) { warnings = exporters.at(given->to)(paths, out, progress); });
    });
    for (const std::string& warning : warnings) text::say("warning: " + warning);
    return 0;
  };
}

}  // namespace kernlight::cli
