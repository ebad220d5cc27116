#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "stream/window.hpp"
#include "topics/compilations/listing.hpp"

namespace kernlight::cli {

action define_report(CLI::App& command) {
  using topics::sort_key;
  struct arguments {
    std::vector<std::string> files, sections;
    std::string format = "text", sort = "total", filter, kernel, scheduler, window, output = "-";
    int top = 0;
    bool sass = false;
    topics::code_request code;
  };
  static const std::map<std::string, sort_key> sort_keys = {{"total", sort_key::total},
                                                            {"count", sort_key::count},
                                                            {"mean", sort_key::mean},
                                                            {"max", sort_key::max},
                                                            {"name", sort_key::name}};
  const auto given = std::make_shared<arguments>();
  add_input_files_or_default(command, given->files);
  command.add_option("--format", given->format, "text by default")->check(CLI::IsMember({"text", "json", "csv"}));
  CLI::Option* section =
      command.add_option("--section", given->sections, "Only this section, beside what is missing. May be repeated")
          ->check(CLI::IsMember(topics::section_names()))
          ->allow_extra_args(false);
  command.add_option("--top", given->top, "At most this many kernels and scopes. Text shows 20 and 40 by default")
      ->check(CLI::Range(1, INT_MAX).description(""));
  CLI::Option* filter =
      command.add_option("--filter", given->filter, "Only kernels and scopes with this in their name, in any case");
  command.add_option("--sort", given->sort, "total by default")->check(CLI::IsMember(sort_keys));
  CLI::Option* kernel =
      command.add_option("--kernel", given->kernel, "One kernel in detail: its name, or a part that only it has")
          ->excludes(filter);
  command.add_option("--stage", given->code.stage, "Print its python, ttir, ttgir, llir, ptx, sass or cubin")
      ->needs(kernel)
      ->excludes(section);
  command.add_option("--line", given->code.line, "Print the code that came from this Python line")
      ->type_name("[FILE:]N")
      ->needs(kernel)
      ->excludes(section);
  command
      .add_option("--compilation", given->code.compilation,
                  "For those two, the start of its hash. By default the one that took most time")
      ->needs(kernel);
  command.add_flag("--sass", given->sass, "Show the SASS under each line that has PC samples")->needs(kernel);
  CLI::Option* window =
      command.add_option("--window", given->window, "Only what began in this stretch, such as 1.5s:1.6s")
          ->type_name("START:END");
  command.add_option("--scheduler", given->scheduler, "Have the workers of this Dask scheduler read the files")
      ->type_name("ADDRESS")
      ->excludes(window);
  command.add_option("-o,--output", given->output, "Write to this file");

  return [given, kernel](const auto& /*wrapped*/) {
    const topics::code_request& code = given->code;
    const bool shows_code = !code.stage.empty() || !code.line.empty();
    if (!shows_code && !code.compilation.empty()) throw wrong_usage("--compilation needs --stage or --line.");
    if (given->sass && (shows_code || given->format == "csv"))
      throw wrong_usage("--sass goes with a kernel's samples, as text or JSON. For all its SASS, use --stage sass.");
    if (shows_code && (given->format == "csv" || given->top > 0 || given->sort != "total"))
      throw wrong_usage("--stage and --line print code, as text or JSON. Leave out --top, --sort and --format csv.");
    const stream::time_range stretch = stream::parse_window(given->window);
    auto files = open_files(given->files, given->scheduler.empty() || kernel->count() > 0);
    if (!given->window.empty()) stream::limit_to(stretch, files);
    write_output(given->output, files, [&](std::FILE* out) {
      const topics::summary all = read_summary(files, given->scheduler);
      topics::question asked{all, given->filter, sort_keys.at(given->sort)};
      if (given->top > 0) asked.top = given->top;
      if (kernel->count() > 0) asked.kernel = resolve_kernel(all, given->kernel);
      asked.sections = given->sections, asked.is_brief = given->format == "text", asked.shows_sass = given->sass;
      if (shows_code && code.line.empty() && asked.is_brief)
        return fmt::print(out, "{}", whole_stage(asked, code, isatty(fileno(out)) != 0));
      report::document whole;
      with_progress("reading arguments", [&](const auto& progress) {
        asked.progress = progress;
        whole = shows_code ? describe_code(asked, code) : describe(asked);
      });
      report::write(out, whole, given->format);
    });
    return 0;
  };
}

action define_info(CLI::App& command) {
  struct arguments {
    std::vector<std::string> files;
    std::string format = "text";
  };
  const auto given = std::make_shared<arguments>();
  add_input_files(command, given->files);
  command.add_option("--format", given->format, "text by default")->check(CLI::IsMember({"text", "json"}));

  return [given](const auto& /*wrapped*/) {
    const topics::summary all = read_summary(open_files(given->files));
    write_output("-", {},
                 [&](std::FILE* out) { report::write(out, topics::files::describe_fully(all), given->format); });
    return 0;
  };
}

}  // namespace kernlight::cli
