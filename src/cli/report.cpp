#include "cli/report.hpp"

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace kernlight::cli {

action define_report(CLI::App& command) {
  using analysis::sort_key;
  struct options {
    std::vector<std::string> files;
    std::string format = "text", sort = "total", filter, output = "-";
    int top = 0;
  };
  static const std::map<std::string, sort_key> sort_keys = {{"total", sort_key::total},
                                                            {"count", sort_key::count},
                                                            {"mean", sort_key::mean},
                                                            {"max", sort_key::max},
                                                            {"name", sort_key::name}};
  const auto given = std::make_shared<options>();
  add_input_files(command, given->files);
  command.add_option("--format", given->format, "text by default")->check(CLI::IsMember({"text", "json", "csv"}));
  command.add_option("--top", given->top, "At most this many kernels and scopes. Text shows 20 and 40 by default")
      ->check(CLI::Range(1, INT_MAX).description(""));
  command.add_option("--filter", given->filter, "Only kernels and scopes with this in their name, in any case");
  command.add_option("--sort", given->sort, "total by default")->check(CLI::IsMember(sort_keys));
  command.add_option("-o,--output", given->output, "Write to this file");

  return [given](const auto& /*wrapped*/) {
    analysis::selection choice{given->filter, sort_keys.at(given->sort), std::nullopt};
    if (given->top > 0) choice.top = given->top;
    const auto paths = analysis::find_recordings(given->files);
    write_output(given->output, paths, [&](std::FILE* out) {
      const analysis::summary summary = read_summary(paths);
      if (given->format == "json") return write_json_report(out, summary, choice);
      if (given->format == "csv") return write_csv_report(out, summary, choice);
      write_text_report(out, summary, choice);
    });
    return 0;
  };
}

std::string describe_metrics(const analysis::metric_map& metrics) {
  std::string text;
  for (const auto& [name, value] : metrics) {
    text.append(text.empty() ? "" : ", ").append(name);
    text += std::visit([](const auto& held) { return fmt::format("={}", held); }, value);
  }
  return text;
}

}  // namespace kernlight::cli
