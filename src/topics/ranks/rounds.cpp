#include "topics/ranks/rounds.hpp"

#include <numeric>

#include "stats/quantile.hpp"

namespace kernlight::topics {
namespace {

using part_times = std::array<double, part_count>;

constexpr double least_lateness_ns = 100'000;

const step_cost* step_at(const rank_budget& rank, u64 time) {
  const auto found = std::ranges::upper_bound(rank.latest, time, {}, &step_cost::end);
  // Its length is rounded.
  return found != rank.latest.end() && stats::difference(found->end, time) <= found->total_ns * 1.0001 ? &*found
                                                                                                       : nullptr;
}

// Steps that are found by the repeating launches may be layers in one rank, and whole steps in another.
bool have_like_steps(const channel& group, const std::vector<rank_budget>& budgets) {
  const auto mean_ns = [&](const channel_member& each) {
    return stats::ratio(budgets[each.file].spent.total(), budgets[each.file].steps);
  };
  const auto [least, most] = std::ranges::minmax(group.members, {}, mean_ns);
  return mean_ns(most) < 1.75 * mean_ns(least);
}

class round_counter {
 public:
  round_counter(const channel& group, const std::vector<workload>& work, bool has_gpu, bool is_brief)
      : group_(group), work_(work), has_gpu_(has_gpu), is_brief_(is_brief), order_(group.members.size()) {
    made.tolerance = has_gpu && !group.shares_gpu ? 0.05 : 0.1;
    made.members.resize(order_.size());
    std::iota(order_.begin(), order_.end(), 0);
  }

  // The median of the others, for each member that has less.
  std::size_t upper_median(const auto& value_of) {
    const auto middle = order_.begin() + static_cast<std::ptrdiff_t>(order_.size() / 2);
    std::ranges::nth_element(order_, middle, {}, value_of);
    return *middle;
  }

  // A round of its own if `period_ns` is not 0.
  void add(const matched_call& match, double period_ns) {
    const std::size_t median = upper_median([&](std::size_t at) { return -match.arrivals[at]; });
    for (std::size_t at = 0; at < order_.size(); ++at) {
      const double ns = match.arrivals[at] - match.arrivals[median];
      made.members[at].arrival_ns += std::max(ns, 0.0);
      if (period_ns == 0 || ns < std::max(least_lateness_ns, period_ns * (has_gpu_ ? made.tolerance : 0.5))) continue;
      made.members[at].late.push_back({static_cast<float>(ns)});
      made.members[at].behind.push_back({static_cast<float>(ns)});
      made.members[at].peer = median;
    }
    if (period_ns != 0) ++made.count, made.total_ns += period_ns;
  }

  void add(const std::vector<const step_cost*>& steps) {
    const auto exposed = [&](std::size_t at) { return (*steps[at])[part::communication]; };
    const std::size_t median = upper_median(exposed), last = std::ranges::min(order_, {}, exposed);
    const double step_ns = steps[median]->total_ns, least_ns = std::max(least_lateness_ns, step_ns * made.tolerance);
    ++made.count, made.total_ns += step_ns, made.transfer_ns += exposed(last);
    for (std::size_t at = 0; at < steps.size(); ++at) {
      made.exposed_ns += exposed(at) / static_cast<double>(steps.size());
      double ns = exposed(median) - exposed(at);
      if (ns < least_ns / 4) continue;
      const part_times excess = excess_of(at, median, steps);
      if (group_.shares_gpu) ns = std::min(ns, std::accumulate(excess.begin(), excess.end(), 0.0));
      const double beyond_noise_ns = ns - noise_in(excess, *steps[median], works_alike(at, median));
      if (beyond_noise_ns < least_ns / 4) continue;
      const auto* most = std::ranges::max_element(excess);
      const late_round round{static_cast<float>(ns), static_cast<float>(*most),
                             static_cast<part>(most - excess.begin())};
      group_rounds::member& its = made.members[at];
      its.behind.push_back(round);
      its.peer = median;
      if (beyond_noise_ns < least_ns) continue;
      its.late.push_back(round);
      if (at == last) its.last.push_back(round);
    }
  }

  group_rounds made;

 private:
  [[nodiscard]] bool works_alike(std::size_t own, std::size_t peer) const {
    return work_[group_.members[own].file].is_same_as(work_[group_.members[peer].file]);
  }

  // Two cores differ in speed by a fifth, and for some seconds by half, as when one shares its hardware with a
  // neighbour.
  [[nodiscard]] double noise_in(const part_times& excess, const step_cost& peer, bool is_same_work) const {
    const double share = is_brief_ && is_same_work ? 0.5 : 0.2;
    double ns = 0;
    for (const part kind : {part::compute, part::synchronization, part::launching, part::recording, part::other}) {
      if (kind != part::compute || !has_gpu_)
        ns += std::min(excess.at(static_cast<std::size_t>(kind)), share * peer[kind]);
    }
    return ns;
  }

  // On a shared GPU, a rank's work is queued and stretched by the turns of the others.
  [[nodiscard]] part_times excess_of(std::size_t own, std::size_t peer,
                                     const std::vector<const step_cost*>& steps) const {
    part_times excess{};
    for (std::size_t at = 0; at < part_count; ++at) {
      const auto kind = static_cast<part>(at);
      const bool is_of_turns =
          kind == part::queued || kind == part::copies || (kind == part::compute && works_alike(own, peer));
      if (kind != part::communication && !(group_.shares_gpu && is_of_turns))
        excess.at(at) = std::max(0.0, (*steps[own])[kind] - (*steps[peer])[kind]);
    }
    return excess;
  }

  const channel& group_;
  const std::vector<workload>& work_;
  bool has_gpu_, is_brief_;
  std::vector<std::size_t> order_;
};

}  // namespace

group_rounds compare_rounds(const channel& group, const call_tables& tables, const std::vector<rank_budget>& budgets,
                            const std::vector<workload>& work, bool has_gpu) {
  constexpr u64 least_steps = 3;
  const bool is_brief = budgets[group.members[0].file].spent.total() < brief_run_ns;
  round_counter by_steps(group, work, has_gpu, is_brief);
  std::vector<const step_cost*> steps(group.members.size());
  std::set<const step_cost*> counted;
  const bool are_alike = have_like_steps(group, budgets);
  group.for_each_match(tables, [&](const matched_call& match) {
    const auto find_step = [&](std::size_t at) {
      return (steps[at] = step_at(budgets[group.members[at].file], match.calls[at]->start)) != nullptr;
    };
    if (!are_alike || !find_step(0)) return;
    by_steps.add(match, 0);
    if (counted.contains(steps[0])) return;
    for (std::size_t at = 1; at < steps.size(); ++at) {
      if (!find_step(at)) return;
    }
    counted.insert(steps[0]);
    by_steps.add(steps);
  });
  by_steps.made.are_steps = true;
  const std::vector<timed_call>& calls = group.members[0].series->latest;
  if (by_steps.made.count >= least_steps || group.shares_gpu || calls.size() < 2) return std::move(by_steps.made);

  // The start-up is among them, so the typical distance counts.
  std::vector<double> distances;
  for (std::size_t at = 1; at < calls.size(); ++at)
    distances.push_back(std::abs(stats::difference(calls[at].end(), calls[at - 1].end())));
  const double period_ns = std::max(1.0, stats::quantile(distances, 75));
  round_counter by_calls(group, work, has_gpu, is_brief);
  group.for_each_match(tables, [&](const matched_call& match) { by_calls.add(match, period_ns); });
  return std::move(by_calls.made);
}

}  // namespace kernlight::topics
