#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "diff/comparison.hpp"

namespace kernlight::cli {
namespace {

void require_times(const topics::summary& from, const std::string& path) {
  if (from.has_budget()) {
    throw std::runtime_error(
        fmt::format("{} was recorded with --overhead, so its GPU time is that of a sample. Use --fail-step-above, or "
                    "record it whole.",
                    path));
  }
  if (from.of<topics::scopes>().whole().gpu_ns > 0) return;
  throw std::runtime_error(
      fmt::format("{} has no GPU times, so --fail-above has nothing to go by. `kernlight info` says why.", path));
}

void require_steps(const topics::summary& from, const std::string& path) {
  if (from.steady_steps() > 0) return;
  throw std::runtime_error(
      fmt::format("{} has no steady steps, so --fail-step-above has nothing to go by. Mark them with kernlight.step(), "
                  "or record more.",
                  path));
}

void require_all_kernels(const topics::summary& from, const std::string& path) {
  if (from.missing_ranks.empty() && std::ranges::none_of(from.files, &stream::file_facts::may_lack_kernels)) return;
  throw std::runtime_error(
      fmt::format("{} has lost kernels, as warned above, so no gate can pass it. Record it again.", path));
}

}  // namespace

action define_diff(CLI::App& command) {
  struct arguments {
    std::string base, now, format = "text", filter, output = "-";
    int top = 0;
    double limit = 0, step_limit = 0;
  };
  const auto given = std::make_shared<arguments>();
  command.add_option("BASE", given->base, "A recording, another tool's trace, or a folder")->required()->type_name("");
  command.add_option("NEW", given->now, "The same, after the change")->required()->type_name("");
  CLI::Option* limit = command.add_option("--fail-above", given->limit, "Exit with 3 if the GPU time grew by more")
                           ->type_name("PERCENT");
  CLI::Option* step_limit =
      command.add_option("--fail-step-above", given->step_limit, "Exit with 3 if a mean step's wall time grew by more")
          ->type_name("PERCENT");
  command.add_option("--filter", given->filter, "Only rows with this in their name, in any case");
  command.add_option("--format", given->format, "text by default. html is a page for a browser")
      ->check(CLI::IsMember({"text", "json", "html"}));
  command.add_option("--top", given->top, "At most this many of each. Text shows 20 by default")
      ->check(CLI::Range(1, INT_MAX).description(""));
  command.add_option("-o,--output", given->output, "Write to this file");
  return [given, limit, step_limit](const auto& /*wrapped*/) {
    if (!(given->limit >= 0)) throw wrong_usage("--fail-above takes a percentage of 0 or more, such as 5.");
    if (!(given->step_limit >= 0)) throw wrong_usage("--fail-step-above takes a percentage of 0 or more, such as 5.");
    auto files = open_files({given->base});
    const auto new_files = open_files({given->now});
    const topics::summary base = read_summary(files), now = read_summary(new_files);
    const diff::comparison found = diff::compare(base, now, given->filter);
    if (limit->count() > 0) {
      require_times(base, given->base);
      require_times(now, given->now);
      if (found.kernels.empty() && !given->filter.empty())
        throw std::runtime_error(
            fmt::format("no kernel has \"{}\" in its name. `kernlight report` lists them.", given->filter));
    }
    if (step_limit->count() > 0) require_steps(base, given->base), require_steps(now, given->now);
    const auto exceeds = [](const CLI::Option* gate, std::optional<double> growth, double most) {
      return gate->count() > 0 && (!growth || *growth > most);
    };
    const bool gpu_fails = exceeds(limit, found.growth_percent(), given->limit);
    const bool step_fails = exceeds(step_limit, found.step_growth_percent(), given->step_limit);
    const bool fails = gpu_fails || step_fails;
    const std::size_t top = given->top > 0            ? given->top
                            : given->format == "text" ? 20
                            : given->format == "html" ? 3000
                                                      : SIZE_MAX;
    files.insert(files.end(), new_files.begin(), new_files.end());
    write_output(given->output, files, [&](std::FILE* out) {
      const report::document whole = describe(found, top, fails);
      if (given->format != "html") return report::write(out, whole, given->format);
      report::write_page(out, whole,
                         [&](text::json_writer& json) { json.list("compared", std::array{given->base, given->now}); });
    });
    if (gpu_fails) text::say(fmt::format("{}, which is more than the {}% allowed.", found.headline(), given->limit));
    if (step_fails)
      text::say(fmt::format("{}, which is more than the {}% allowed.", found.step_headline(), given->step_limit));
    if (limit->count() + step_limit->count() > 0 && !fails)
      require_all_kernels(base, given->base), require_all_kernels(now, given->now);
    return fails ? exit_grew : 0;
  };
}

}  // namespace kernlight::cli
