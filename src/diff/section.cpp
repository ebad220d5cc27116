#include "diff/comparison.hpp"
#include "text/figures.hpp"

namespace kernlight::diff {
namespace {

std::string signed_duration(std::int64_t ns) {
  return ns == 0 ? "0"
                 : (ns < 0 ? "-" : "+") + text::duration(ns < 0 ? 0 - static_cast<u64>(ns) : static_cast<u64>(ns));
}

std::optional<double> growth_of(u64 base, u64 now) {
  if (base == 0) return now == 0 ? std::optional(0.0) : std::nullopt;
  return 100 * (static_cast<double>(now) - static_cast<double>(base)) / static_cast<double>(base);
}

std::string shown_growth(u64 base, u64 now) {
  const auto growth = growth_of(base, now);
  return !growth ? "new" : now == 0 && base > 0 ? "gone" : fmt::format("{:+.1f}%", *growth);
}

void fill_difference(const difference& row, report::row& out) {
  row.path.empty() ? out.add("name", row.name) : out.add("path", format::list_of(row.path)).show("name", row.name);
  for (const auto* side : {&row.base, &row.now}) {
    value cells = value::map{{"count", side->count}, {"total_ns", side->ns}};
    out.add(side == &row.base ? "base" : "new",
            row.path.empty() && !side->host_ns ? cells : cells.set("host_ns", side->host_ns));
  }
  const auto by_time = static_cast<std::int64_t>(static_cast<u64>(row.change_ns()) - static_cast<u64>(row.by_count_ns));
  for (const auto& [key, ns] :
       {std::pair{"change_ns", row.change_ns()}, {"by_count_ns", row.by_count_ns}, {"by_time_ns", by_time}})
    out.add(key, ns).show(key, signed_duration(ns));
  out.add("noise", row.is_noise).add("changes", format::list_of(row.changes));
  out.show("growth", row.is_noise ? "noise" : shown_growth(row.base.ns, row.now.ns));
  out.show("count", fmt::format("{} -> {}", text::count(row.base.count), text::count(row.now.count)));
  out.show("total", fmt::format("{} -> {}", text::duration(row.base.ns), text::duration(row.now.ns)));
  for (const std::string& each : row.changes) out.lines.push_back("  changed: " + each);
}

void fill_part(const difference& row, report::row& out) {
  out.add("part", row.name).add("base_ns", row.base.ns).add("new_ns", row.now.ns).add("change_ns", row.change_ns());
  out.show("change_ns", signed_duration(row.change_ns()));
}

void fill_peaks(const memory_peaks& row, report::row& out) {
  out.add("name", row.key).add("base_bytes", row.base).add("new_bytes", row.now);
  out.show("name", row.words).show("depth", row.key.starts_with("peak") ? u64{0} : u64{1});
  if (!row.base || !row.now) return void(out.add("change_bytes", {}));
  const auto change = static_cast<std::int64_t>(*row.now - *row.base);
  out.add("change_bytes", change).show("growth", shown_growth(*row.base, *row.now));
  out.show("change_bytes", change == 0 ? "0"
                                       : (change < 0 ? "-" : "+") + text::bytes(std::max(*row.now, *row.base) -
                                                                                std::min(*row.now, *row.base)));
}

report::section describe_steps(const comparison& found) {
  const bool has_steps = found.steps[0] > 0;
  report::section steps{"steps", true};
  steps.add("base_count", found.steps[0]);
  steps.add("new_count", found.steps[1]);
  steps.add("base_ns", has_steps ? found.step_ns[0] : value());
  steps.add("new_ns", has_steps ? found.step_ns[1] : value());
  steps.add("change_percent", has_steps ? report::number(found.step_growth_percent()) : value());
  if (has_steps)
    steps.say(fmt::format("{}, as a mean of {} and {} steady steps", found.step_headline(), text::count(found.steps[0]),
                          text::count(found.steps[1])));
  steps.add({.key = "budget",
             .columns = "change=change_ns|before=base_ns|after=new_ns|part",
             .rows = report::rows_of(std::span(found.budget), fill_part)});
  if (has_steps) steps.say("");
  return steps;
}

}  // namespace

std::optional<double> comparison::growth_percent() const { return growth_of(base_ns, now_ns); }

std::string comparison::headline() const {
  return fmt::format("GPU time: {} -> {} ({})", text::duration(base_ns), text::duration(now_ns),
                     shown_growth(base_ns, now_ns));
}

std::optional<double> comparison::step_growth_percent() const { return growth_of(step_ns[0], step_ns[1]); }

std::string comparison::step_headline() const {
  return fmt::format("A step: {} -> {} ({})", text::duration(step_ns[0]), text::duration(step_ns[1]),
                     shown_growth(step_ns[0], step_ns[1]));
}

report::document describe(const comparison& found, std::size_t top, bool has_failed) {
  report::section whole;
  whole.say(found.headline() + (found.is_complete ? "" : ", of INCOMPLETE recordings"));
  for (const text::notice& each : found.notices) whole.say(fmt::format("  {}: {}", each.kind, each.with_file()));
  whole.add("complete", found.is_complete);
  whole.add("base_ns", found.base_ns);
  whole.add("new_ns", found.now_ns);
  whole.add("change_percent", report::number(found.growth_percent()));
  whole.add("failed", has_failed);
  if (!found.memory.empty()) whole.say("");
  whole.add({.key = "memory",
             .columns = "change=change_bytes|=growth|before=base_bytes|after=new_bytes|memory=name",
             .rows = report::rows_of(std::span(found.memory), fill_peaks)});
  const auto add = [&](const char* key, const std::string& heading, std::span<const difference> rows) {
    const std::size_t shown = std::min(top, rows.size());
    if (shown > 0) whole.say("");
    whole.add(
        {.key = key,
         .columns = "change=change_ns|=growth|by count=by_count_ns|by time=by_time_ns|count|total|" + heading + "=name",
         .rows = report::rows_of(rows.first(shown), fill_difference),
         .beyond_top = rows.size() - shown});
  };
  const std::string basis =
      fmt::format(", by {} time{}", found.is_gpu_time ? "GPU" : "host", found.steps[0] > 0 ? " in a step" : "");
  add("operators", "operator" + basis, found.operators);
  add("modules", "module" + basis, found.modules);
  add("kernels", "kernel", found.kernels);
  add("transfers", "copy or memset", found.transfers);
  add("scopes", "scope, by GPU time", found.scopes);
  return {.sections = {describe_steps(found), whole}, .notices = found.notices, .is_prose = true};
}

}  // namespace kernlight::diff
