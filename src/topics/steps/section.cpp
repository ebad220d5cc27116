#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// For JSON, and for people.
std::pair<std::string_view, std::string> describe_source(const steps& found) {
  switch (found.source) {
    case stream::step_source::call: return {"step", "kernlight.step()"};
    case stream::step_source::scope: return {"scope", "the scope " + text::for_terminal(found.scope, 40)};
    case stream::step_source::optimizer: return {"optimizer", "the optimizer"};
    case stream::step_source::profiler: return {"profiler", "torch.profiler's steps"};
    case stream::step_source::launches: return {"launches", "the repeating launches"};
    default: return {};
  }
}

// The classes of kernels, or the places where the host was.
std::string largest_in(const summary& all, part kind) {
  const steps& found = all.of<steps>();
  std::map<std::string, u64> sums;
  if (kind == part::compute) {
    for (const kernel_row& row : all.of<kernels>().rows) {
      if (!stream::is_collective(row.name)) sums[std::string(class_of(row.name))] += row.steady.total().value_or(0);
    }
    // Kernels of different streams overlap.
    u64 all_ns = 0;
    for (const auto& each : sums) all_ns += each.second;
    for (auto& each : sums) each.second = stats::scaled(each.second, stats::ratio(found.spent[kind], all_ns));
  }
  for (const auto& [place, row] : found.places_of(kind)) sums[place.label()] += row.ns;
  std::vector<std::pair<std::string, u64>> ranked(sums.begin(), sums.end());
  std::erase_if(ranked, [&](const auto& each) { return each.first.empty() || each.second <= found.spent[kind] / 20; });
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.second; });
  keep_first(ranked, kind == part::compute ? 5 : 2);
  std::vector<std::string> words;
  for (const auto& [what, ns] : ranked) {
    const bool is_all = ns >= found.spent[kind] - found.spent[kind] / 20 && ranked.size() == 1;
    words.push_back(is_all ? what : fmt::format("{} ({})", what, text::duration(ns / found.durations.count())));
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

void add_budget(const summary& all, report::section& into) {
  const steps& found = all.of<steps>();
  const u64 count = found.durations.count(), total = found.spent.total();
  std::vector<report::row> shown, data;
  for (std::size_t at = 0; count > 0 && at < part_count; ++at) {
    const auto kind = static_cast<part>(at);
    const u64 ns = found.spent[kind];
    if (kind == part::paused) continue;
    if (kind <= part::launching || kind == part::other) {
      const u64 sum = ns + (kind == part::other ? found.spent[part::queued] + found.spent[part::recording] : 0);
      data.emplace_back()
          .add("part", name_of(kind))
          .add("total_ns", sum)
          .show("name", name_of(kind))
          .show("count", count);
    }
    if (ns <= total / 2000) continue;
    const std::string detail = largest_in(all, kind);
    shown.emplace_back().show("step_ns", ns / count).show("share", stats::share(ns, total));
    shown.back().show("part", fmt::format("{}{}{}{}", found.has_gpu && kind > part::copies ? "idle, " : "",
                                          words_for(kind, found.has_gpu), detail.empty() ? "" : ": ", detail));
  }
  into.add({.key = "budget", .kind = "budget", .rows = report::rows_of(std::move(data))});
  into.add({.title = all.has_budget() ? "A mean traced step" : "A mean step",
            .columns = "time=step_ns|share|goes to=part",
            .rows = report::rows_of(std::move(shown))});
}

void fill_slow_step(const summary& all, const slow_step& step, report::row& out) {
  const host_place& cause = step.cause;
  const std::string where = cause.label(), rank = all.files.size() > 1 ? " of " + all.files[step.file].label() : "";
  out.add("index", step.index).add("duration_ns", step.duration_ns).add("cause", name_of(cause.kind));
  out.add("excess_ns", step.excess_ns).add("start_ns", step.start_ns).add("recording", all.files[step.file].path);
  out.add("file", unless_empty(cause.file)).add("line", cause.file.empty() ? value() : cause.line);
  const auto [reason, throttler] = describe_throttling(step.throttling);
  out.add("traced", step.is_traced).add("throttled", step.throttling != 0 ? reason : value());
  const std::string throttled = fmt::format("the GPU was throttled to {} MHz by {}", step.clock_khz / 1000, throttler);
  const std::string_view why = step.throttling != 0 ? throttled
                               : step.is_traced || cause.kind != part::other
                                   ? words_for(cause.kind, all.of<steps>().has_gpu)
                                   : "it was not traced, and no collection or compilation explains it";
  out.show("name", fmt::format("step {}{}", step.index, rank)).show("total_ns", step.duration_ns);
  out.show("details",
           fmt::format("+{}{}: {}{}{}", text::duration(step.excess_ns), rank, why, where.empty() ? "" : ", ", where));
}

}  // namespace

void steps::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  into.is_object = true;
  const auto [key, words] = describe_source(*this);
  into.add("count", count);
  into.add("found_by", unless_empty(key));
  into.add("warm_up", warm_up);
  into.add("steady", durations.count());
  const stats::distribution& times = wall_times();
  into.add("timed", times.count());
  into.add("start_up_ns", times.count() > 0 ? start_up_ns : value());
  into.add("total_ns", durations.total());
  into.add("p50_ns", times.percentile(50));
  into.add("p99_ns", times.percentile(99));
  if (times.count() > 0) {
    const bool is_live = asked.all.inputs.at(0).timed_from != 0, is_sampled = asked.all.has_budget();
    const std::string before =
        warm_up == 0 || is_live ? "" : fmt::format(", after {} of warm-up", text::count(warm_up));
    const std::string covered =
        paced.count() > 0 ? fmt::format(" All else is from the {} that {} traced.", text::count(durations.count()),
                                        durations.count() == 1 ? "was" : "were")
        : is_live || is_sampled
            ? ""
            : fmt::format(" Rankings and findings leave out the first {}.", text::duration(start_up_ns));
    into.say("");
    into.say(fmt::format("{} {}step{} of {} (p99 {}), found by {}{}.{}", text::count(count - warm_up),
                         is_sampled && paced.count() == 0 ? "traced " : "", count - warm_up == 1 ? "" : "s",
                         text::duration(times.percentile(50)), text::duration(times.percentile(99)), words, before,
                         covered));
  }
  add_budget(asked.all, into);
  std::vector<slow_step> listed = slow;
  const std::size_t beyond = asked.is_brief ? keep_first(listed, asked.most(5)) : 0;
  into.add({"slow", "slow_step", "Slow steps", "step=index|time=duration_ns|at=start_ns|against the median=details",
            report::rows_of(listed, std::bind_front(fill_slow_step, std::cref(asked.all))), beyond});
}

}  // namespace kernlight::topics
