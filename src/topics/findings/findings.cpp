#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::string_view leading_rule = "out_of_memory";

void fill_finding(const question& asked, const finding& it, report::row& out) {
  const summary& all = asked.all;
  std::vector<std::string> places;
  if (it.line) places.push_back(it.line->label());
  if (it.scope != 0) places.push_back("in " + all.paths.joined(it.scope));
  const std::string place = places.empty() ? "outside any scope" : fmt::format("{}", fmt::join(places, ", "));
  const u64 steps = all.steady_steps(), shown_ns = it.stake_ns / std::max<u64>(steps, 1);
  out.add("rule", it.rule).add("stake_ns", it.stake_ns).add("step_stake_ns", steps > 0 ? shown_ns : value());
  out.add("stake_bytes", it.stake_bytes > 0 ? it.stake_bytes : value());
  out.add("evidence", it.evidence).add("next_step", it.next_step);
  out.add("kernel", unless_empty(it.kernel)).add("scope", format::list_of(all.paths.steps(it.scope)));
  out.add("file", it.line ? it.line->file : value()).add("line", it.line ? it.line->line : value());
  out.show("name", it.rule).show("total_ns", it.stake_ns).show("source", place);
  out.show("details", fmt::format("{}. {}.", it.evidence, it.next_step));
  out.lines = {
      fmt::format("  {:>8}  {}.",
                  it.stake_bytes > 0 && it.stake_ns == 0 ? text::bytes(it.stake_bytes) : text::duration(shown_ns),
                  text::for_terminal(it.evidence, 240)),
      fmt::format("{:12}Where: {}", "", text::for_terminal(place, 160)),
      fmt::format("{:12}Next: {}.", "", it.next_step)};
  if (places.empty()) out.lines.erase(out.lines.begin() + 1);
  if (it.rule == leading_rule && asked.sections.empty()) out.lines.clear();  // the report has begun with it
}

// A stall or a wait is only how another flaw of its kernel shows.
void drop_symptoms(std::vector<finding>& all) {
  const auto is_symptom = [](const finding& it) { return it.rule.starts_with("dominant_"); };
  std::map<std::string, u64> explained;
  for (const finding& each : all) {
    const bool is_of_the_host = each.rule == "recompilation" || each.rule == "repeated_autotuning";
    if (!is_symptom(each) && !is_of_the_host) explained[each.kernel] += each.stake_ns;
  }
  std::erase_if(all,
                [&](const finding& each) { return is_symptom(each) && explained[each.kernel] > each.stake_ns / 2; });
}

// A late rank's wait is in the mean of all ranks too.
void drop_repeated_delays(std::vector<finding>& all) {
  const auto late = std::ranges::find_if(
      all, [](const finding& it) { return it.rule == "straggler" || it.rule == "moving_lateness"; });
  if (late == all.end()) return;
  std::erase_if(all, [&, cause = *late](const finding& each) {
    return (each.rule == "slow_data" || each.rule == "garbage_collection" || each.rule == "idle_gpu") &&
           each.stake_ns <= cause.stake_ns && each.line == cause.line;
  });
}

}  // namespace

void finding_list::add(finding found) {
  if (const std::size_t at = found.evidence.find(found.kernel); at != std::string::npos)
    found.evidence.replace(at, found.kernel.size(), short_name(found.kernel));
  if (found.stake_ns >= least_stake_ns || found.stake_bytes > 0) all.push_back(std::move(found));
}

void findings::describe(const question& asked, report::section& into) {
  // Without steps it goes by the busy time, so that a slow start does not hide what is wrong with the kernels.
  const bool has_steps = asked.all.steady_steps() > 0;
  const u64 whole_ns = has_steps ? asked.all.of<steps>().spent.total() : asked.all.of<kernels>().advised_ns();
  finding_list found{std::max<u64>(100'000, whole_ns / 50)};
  asked.all.for_each_topic([&](const auto& topic) {
    if constexpr (requires { topic.find(asked, found); }) topic.find(asked, found);
  });
  drop_symptoms(found.all);
  drop_repeated_delays(found.all);
  // What hangs or dies of memory before its steps are steady has shown only its start-up.
  const auto is_stuck = [](const stuck_collective& each) { return each.stuck_ns.has_value(); };
  const auto has_died = [](const device_memory& each) { return !each.failures.empty() && !each.failures[0].went_on; };
  if (!has_steps && (std::ranges::any_of(asked.all.of<memory>().devices, has_died) ||
                     std::ranges::any_of(asked.all.of<collectives>().stuck, is_stuck)))
    std::erase_if(found.all, [](const finding& each) { return each.stake_bytes == 0; });
  std::erase_if(found.all, [&](const finding& each) {
    const auto passes = [&](std::string_view step) { return asked.kernel.empty() && asked.matches(step); };
    return !asked.matches(each.kernel) && std::ranges::none_of(asked.all.paths.steps(each.scope), passes);
  });
  std::sort(found.all.begin(), found.all.end(), [](const finding& a, const finding& b) {
    const auto weight = [](const finding& it) {
      return std::tuple(it.rule == leading_rule, it.stake_bytes > 0, it.stake_ns);
    };
    return weight(a) != weight(b) ? weight(a) > weight(b) : std::tie(a.rule, a.evidence) < std::tie(b.rule, b.evidence);
  });
  const std::size_t beyond = asked.is_brief ? keep_first(found.all, asked.most(8)) : 0;
  into.add({name,
            "finding",
            has_steps ? "Findings, by the time at stake in a step" : "Findings, by the time at stake",
            {},
            report::rows_of(found.all, std::bind_front(fill_finding, asked)),
            beyond});
}

}  // namespace kernlight::topics
