#include "text/figures.hpp"
#include "text/scan.hpp"
#include "topics/roofline/headroom.hpp"
#include "topics/samples/hot_lines.hpp"

namespace kernlight::topics {
namespace {

// If more warps are ready than can issue, the scheduler hides stalls.
bool has_spare_warps(const stall_counts& whole) {
  const auto cycles_in = [&](const char* state) { return whole.reasons.contains(state) ? whole.reasons.at(state) : 0; };
  return cycles_in("not_selected") > std::max(cycles_in("selected"), whole.cycles / 10);
}

}  // namespace

void samples::read(const format::stall& stall, stream::context& in) {
  sampled_code& code = codes[{in.names[stall.function].text, stall.cubin}];
  const auto add_to = [&](stall_counts& counts) {
    counts.add(in.names[stall.reason].text, stall.count, stall.count * stall.period);
  };
  add_to(code.all);
  add_to(code.by_offset[stall.offset]);
  if (code.periods.size() < 32) code.periods.insert(stall.period);
  if (stall.launch == 0) return;
  add_to(code.by_scope[in.node_of(stall.path)]);
  auto& launches = launches_[&code];
  add_to(launches[stall.launch]);
  if (launches.size() > sampled_code::most_launches) launches.erase(std::prev(launches.end()));
}

void samples::end_file(stream::context& /*in*/) {
  for (const auto& [code, launches] : std::exchange(launches_, {})) {
    for (const auto& [id, counts] : launches) code->by_launch.push_back(counts);
  }
}

void samples::merge(samples& part, const stream::placement& at) {
  for (const auto& [key, code] : part.codes) {
    sampled_code& sum = codes[key];
    sum.all.add(code.all);
    sum.periods.insert(code.periods.begin(), code.periods.end());
    for (const auto& [offset, counts] : code.by_offset) sum.by_offset[offset].add(counts);
    for (const auto& [scope, counts] : code.by_scope) sum.by_scope[at.nodes.at(scope)].add(counts);
    sum.by_launch.insert(sum.by_launch.end(), code.by_launch.begin(), code.by_launch.end());
    keep_first(sum.by_launch, sampled_code::most_launches);
  }
}

std::vector<const sampled_codes::value_type*> samples::select(const question& asked) const {
  std::vector<const sampled_codes::value_type*> chosen;
  for (const auto& each : codes) {
    if (asked.matches(stream::demangle(each.first.first))) chosen.push_back(&each);
  }
  std::stable_sort(chosen.begin(), chosen.end(),
                   [](const auto* a, const auto* b) { return a->second.all.cycles > b->second.all.cycles; });
  return chosen;
}

void samples::find(const question& asked, finding_list& out) const {
  constexpr double least_share = 1.0 / 3;
  std::map<std::string, u64> cycles_of;
  for (const auto& [key, code] : codes) cycles_of[key.first] += code.all.cycles;
  for (const auto& sampled : codes) {
    const stall_counts& whole = sampled.second.all;
    const kernel_row* kernel = asked.all.of<kernels>().named(stream::demangle(sampled.first.first));
    if (kernel == nullptr || kernel->is_of_a_library() || whole.samples < least_samples) continue;
    const u64 ns = stats::scaled(kernel->advised_ns, stats::ratio(whole.cycles, cycles_of[sampled.first.first]));
    const auto [reason, cycles] = whole.ranked().front();
    const stall_meaning meaning = meaning_of(reason);
    if (ns < out.least_stake_ns || meaning.remedy.empty() || stats::ratio(cycles, whole.cycles) < least_share) continue;
    // A barrier is never hidden for long.
    if (reason != "barrier" && has_spare_warps(whole)) continue;
    const bool is_for_memory = text::has_any(reason, "long_scoreboard lg_throttle mio_throttle tex_throttle drain");

    finding found{
        "dominant_stall",
        stake_of_wait(asked.all, *kernel, stats::scaled(ns, stats::ratio(cycles, whole.cycles)), is_for_memory),
        fmt::format("In {}, {} of the samples are {}", kernel->name, text::percent(cycles, whole.cycles),
                    meaning.words),
        std::string(meaning.remedy),
        kernel->name,
        kernel->slowest.path};
    if (found.stake_ns < out.least_stake_ns) continue;
    u64 most = 0;
    for (const auto& [line, counts] : place_samples(asked.all, sampled).lines) {
      const auto its = counts.reasons.find(reason);
      if (its != counts.reasons.end() && its->second > most) std::tie(found.line, most) = std::pair(line, its->second);
    }
    if (found.line) found.evidence += fmt::format(", {} on one line", text::percent(most, whole.cycles));
    out.add(std::move(found));
  }
}

}  // namespace kernlight::topics
