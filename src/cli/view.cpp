#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "stream/window.hpp"
#include "viewer/drawings.hpp"

namespace kernlight::cli {

action define_view(CLI::App& command) {
  struct arguments {
    std::vector<std::string> files;
    std::string output, window;
  };
  const auto given = std::make_shared<arguments>();
  add_input_files_or_default(command, given->files);
  command.add_option("-o,--output", given->output, "The page to write, or - for standard output")->required();
  command
      .add_option("--window", given->window,
                  "Limit the timeline to this stretch, such as 1.5s:1.6s, to see it in full detail")
      ->type_name("START:END");
  return [given](const auto& /*wrapped*/) {
    const viewer::time_window window{stream::parse_window(given->window), given->window};
    const auto files = open_files(given->files);
    write_output(given->output, files, [&](std::FILE* out) { viewer::write_page(out, read_summary(files), window); });
    if (given->output != "-") text::say(fmt::format("wrote {}. Open it in a browser.", given->output));
    return 0;
  };
}

}  // namespace kernlight::cli
