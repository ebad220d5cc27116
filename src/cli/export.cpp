#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "export/exporters.hpp"
#include "subprocess/python_helper.hpp"

namespace kernlight::cli {
namespace {

void export_files(const std::vector<std::string>& arguments, const std::string& output, exporters::exporter* write) {
  const auto files = open_files(arguments);
  write_output(output, files, [&](std::FILE* out) {
    const topics::summary all = read_summary(files);
    exporters::job given{all, out, topics::notices_for({all})};
    const std::size_t known = given.notices.size();
    with_progress("exporting", [&](const auto& progress) { given.progress = progress, write(given); });
    for (const text::notice& each : std::span(given.notices).subspan(known)) text::say("warning: " + each.with_file());
  });
}

}  // namespace

action define_export(CLI::App& command) {
  struct arguments {
    std::vector<std::string> files;
    std::string to, output;
  };
  static const std::map<std::string, exporters::exporter*> formats = {{"chrome", exporters::to_chrome},
                                                                      {"perfetto", exporters::to_perfetto},
                                                                      {"parquet", nullptr},
                                                                      {"hatchet", exporters::to_hatchet},
                                                                      {"tritonparse", exporters::to_tritonparse}};
  const auto given = std::make_shared<arguments>();
  add_input_files(command, given->files);
  command
      .add_option("--to", given->to,
                  "perfetto: a timeline for ui.perfetto.dev. chrome: the same as JSON. parquet: a folder of tables. "
                  "hatchet: a tree for proton-viewer. "
                  "tritonparse: a log of Triton's compilations and launches")
      ->required()
      ->check(CLI::IsMember(formats));
  command.add_option("-o,--output", given->output, "The file to write, or - for standard output")->required();

  return [given](const auto& /*wrapped*/) {
    if (given->to == "parquet") {
      if (given->output == "-") throw wrong_usage("parquet is a file for each table. Give -o a folder.");
      given->files.insert(given->files.begin(), given->output);
      subprocess::become_python_helper("_tables", given->files);
    }
    export_files(given->files, given->output, formats.at(given->to));
    constexpr std::string_view log_prefix = "dedicated_log_triton_trace_";
    if (given->to == "tritonparse" && given->output != "-" &&
        !std::filesystem::path(given->output).filename().native().starts_with(log_prefix)) {
      text::say(fmt::format("`tritonparse parse` reads this only under a name such as {}run.ndjson.", log_prefix));
    }
    return 0;
  };
}

}  // namespace kernlight::cli
