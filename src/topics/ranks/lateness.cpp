#include "topics/ranks/lateness.hpp"

#include <cmath>

#include "stats/quantile.hpp"
#include "text/figures.hpp"
#include "topics/ranks/rounds.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

double median_of(const late_rounds& rounds, float late_round::* time = &late_round::ns) {
  std::vector<float> all(rounds.size());
  std::ranges::transform(rounds, all.begin(), time);
  return all.empty() ? 0 : stats::quantile(std::move(all), 50);
}

// A single long delay does not count for more than the others.
double typical_sum(const late_rounds& rounds, float late_round::* time = &late_round::ns) {
  return median_of(rounds, time) * static_cast<double>(rounds.size());
}

// Those of the cause that costs most, among the causes that come three times or more.
late_rounds of_main_cause(const late_rounds& all) {
  std::array<late_rounds, part_count> by_cause;
  for (const late_round& each : all) by_cause.at(static_cast<std::size_t>(each.cause)).push_back(each);
  return std::ranges::max(by_cause, {},
                          [](const late_rounds& some) { return std::pair(some.size() >= 3, typical_sum(some)); });
}

// Where it has most time of that kind beyond its peer's.
host_place place_of_excess(part kind, const place_times& own, u64 own_steps, const place_times& peer, u64 peer_steps) {
  host_place worst{kind};
  double most = 0;
  for (const auto& [place, ns] : own) {
    const auto same = std::ranges::find(peer, place, &place_times::value_type::first);
    const u64 theirs = same != peer.end() ? same->second : peer.size() == most_places ? peer.back().second : 0;
    const double excess =
        stats::ratio(ns, std::max<u64>(own_steps, 1)) - stats::ratio(theirs, std::max<u64>(peer_steps, 1));
    if (place.kind == kind && excess > most) most = excess, worst = place;
  }
  return worst;
}

class group_judge {
 public:
  group_judge(const summary& all, const std::vector<workload>& work, const channel& group)
      : budgets_(all.of<steps>().by_file),
        first_cycles_(all.first_cycles),
        work_(work),
        group_(group),
        has_gpu_(all.files[group.members[0].file].kernels > 0),
        rounds_(compare_rounds(group, all.of<collectives>(), budgets_, work, has_gpu_)) {}

  void judge(lateness& out) const {
    if (rounds_.count < 3) return;
    std::vector<double> sums;
    sums.reserve(rounds_.members.size());
    for (const group_rounds::member& each : rounds_.members) sums.push_back(typical_sum(each.late));
    const double usual_ns = stats::quantile(sums, 50);
    late_rounds of_others;
    std::size_t others = 0, worst = 0;
    for (std::size_t at = 0; at < sums.size(); ++at) {
      const group_rounds::member& its = rounds_.members[at];
      const std::size_t file = first_cycles_[group_.members[at].file];
      out.judged.insert(file);
      if (its.arrival_ns < sums[at] / 2) continue;  // it communicates less, and holds nobody up
      // A steady delay near the tolerance falls on both sides of it, so the median round decides.
      const bool is_always = 2 * its.late.size() > rounds_.count && 4 * its.behind.size() >= 3 * rounds_.count;
      // Of a rank that is late now and then, the rounds with other causes are chance.
      if (const late_rounds late = is_always ? its.behind : of_main_cause(its.late);
          is_always || stands_out(late, usual_ns)) {
        const delay found = describe(late, at, true);
        if (delay& known = out.stragglers[file]; found.cost_ns() > known.cost_ns()) known = found;
      } else if (!its.last.empty()) {
        if (others++ == 0 || sums[at] > sums[worst]) worst = at;
        of_others.insert(of_others.end(), its.last.begin(), its.last.end());
      }
    }
    if (others > 1 && of_others.size() >= least_rounds &&
        typical_sum(of_others) >= rounds_.total_ns * rounds_.tolerance) {
      delay found = describe(of_others, worst, false);
      found.ranks_late = others;
      const part kind = found.cause ? found.cause->kind : part::other;
      const bool is_of_speed =
          kind >= part::synchronization || (kind == part::compute && found.works_alike && !has_gpu_);
      if ((!is_of_speed || rounds_.total_ns >= brief_run_ns) &&
          (!out.moving || found.cost_ns() > out.moving->cost_ns()))
        out.moving = found;
    }
    if (rounds_.exposed_ns > 0)
      out.transfer_share = std::min(out.transfer_share.value_or(1), rounds_.transfer_ns / rounds_.exposed_ns);
  }

 private:
  static constexpr std::size_t least_rounds = 5;

  // At most how likely it is that some rank is late so often, if delays of that size strike all alike.
  [[nodiscard]] double chance_of(const late_rounds& late) const {
    const double least_ns = median_of(late) / 4;
    const auto count_in = [&](const late_rounds& some) {
      return static_cast<double>(std::ranges::count_if(some, [&](const late_round& it) { return it.ns >= least_ns; }));
    };
    std::vector<double> counts;
    counts.reserve(rounds_.members.size());
    for (const group_rounds::member& each : rounds_.members) counts.push_back(count_in(each.late));
    const auto ranks = static_cast<double>(counts.size());
    const double own = count_in(late), others = (ranks - 1) * stats::quantile(counts, 50),
                 fair = (own + others) / ranks;
    if (own <= fair) return 1;
    // Chernoff's bound on the binomial distribution.
    return ranks * std::pow(fair / own, own) * (others > 0 ? std::pow(fair * (ranks - 1) / others, others) : 1);
  }

  [[nodiscard]] bool stands_out(const late_rounds& late, double usual_ns) const {
    return late.size() >= 3 && typical_sum(late) >= std::max(4 * usual_ns, rounds_.total_ns * rounds_.tolerance / 2) &&
           chance_of(late) < 0.05;
  }

  // The whole of two ranks' budgets, as one round.
  [[nodiscard]] late_round excess_in_all(std::size_t own, std::size_t peer) const {
    late_round worst;
    for (std::size_t at = 0; at < part_count; ++at) {
      const auto kind = static_cast<part>(at);
      const auto ns = static_cast<float>(stats::difference(budgets_[own].spent[kind], budgets_[peer].spent[kind]));
      if (kind != part::communication && ns > worst.cause_ns) worst = {ns, ns, kind};
    }
    return worst;
  }

  [[nodiscard]] delay describe(const late_rounds& late, std::size_t member, bool is_alone) const {
    const std::size_t own = group_.members[member].file, peer = group_.members[rounds_.members[member].peer].file;
    delay made{static_cast<u64>(median_of(late)), stats::ratio(late.size(), rounds_.count), rounds_.count,
               rounds_.are_steps, has_gpu_};
    made.works_alike = work_[own].is_same_as(work_[peer]);
    const late_rounds main = rounds_.are_steps ? of_main_cause(late) : late_rounds{excess_in_all(own, peer)};
    const double explained_ns = typical_sum(main, &late_round::cause_ns), share = explained_ns / typical_sum(late);
    // Without steps, the budgets hold the start-up too.
    if (share < 0.4 || (!rounds_.are_steps && share > 2)) return made;
    const part kind = main[0].cause;
    const auto places = [&](std::size_t file) -> const place_times& {
      return kind == part::compute ? work_[file].places : budgets_[file].places;
    };
    made.cause_ns = static_cast<u64>(explained_ns / static_cast<double>(rounds_.are_steps ? main.size() : late.size()));
    made.cause = kind == part::compute && (made.works_alike || !is_alone)
                     ? host_place{kind}
                     : place_of_excess(kind, places(own), budgets_[own].steps, is_alone ? places(peer) : place_times(),
                                       budgets_[peer].steps);
    return made;
  }

  const std::vector<rank_budget>& budgets_;
  const std::vector<std::size_t>& first_cycles_;
  const std::vector<workload>& work_;
  const channel& group_;
  bool has_gpu_;
  group_rounds rounds_;
};

std::string words_for_cause(const delay& it, const host_place& cause) {
  const std::string label = cause.label(), line = host_place{part::other, "", cause.file, cause.line}.label();
  switch (cause.kind) {
    case part::compute:
      return it.works_alike  ? "the same work takes it longer"
             : label.empty() ? "it computes more"
                             : "it computes more, in " + label;
    case part::data:
    case part::garbage_collection:
    case part::compilation:
      return fmt::format("{}{}{}", words_for(cause.kind, it.has_gpu), line.empty() ? "" : " at ", line);
    case part::copies: return "copies";
    default: return fmt::format("{}{}{}", words_for(cause.kind, it.has_gpu), label.empty() ? "" : ", ", label);
  }
}

}  // namespace

std::string delay::describe() const {
  const bool differs = cause && std::abs(stats::ratio(cause_ns, late_ns) - 1) > 0.05;
  return fmt::format("{} late {} {:.0f}% of {}{}{}", text::duration(late_ns), are_steps ? "in" : "at", 100 * share,
                     are_steps ? "steps" : "collectives", cause ? ": " + words_for_cause(*this, *cause) : "",
                     differs ? fmt::format(" (+{})", text::duration(cause_ns)) : "");
}

bool lateness::waits_for_a_host() const {
  return std::ranges::any_of(stragglers, [](const auto& each) {
    const delay& it = each.second;
    return it.share >= 0.75 && it.cause && it.cause->kind > part::copies && it.cause->kind != part::queued;
  });
}

bool have_other_jobs(const summary& all, const std::vector<workload>& work, std::size_t one, std::size_t other) {
  const collectives& found = all.of<collectives>();
  if (work[one].is_same_as(work[other])) return false;
  if (work[one].is_foreign_to(work[other])) return true;
  // Stages send each other messages within a group. Replicas of one stage seldom share such a group.
  const auto message_groups = [&](std::size_t file) {
    std::set<std::uint32_t> groups;
    for (const call_series& each : found.by_file[file].series) {
      if (each.peer_plus_one != 0) groups.insert(each.group);
    }
    return groups;
  };
  if (!found.by_file[one].sends_messages || !found.by_file[other].sends_messages) return false;
  const std::set<std::uint32_t> ours = message_groups(one), theirs = message_groups(other);
  return ours.empty() || theirs.empty() || std::ranges::find_first_of(ours, theirs) != ours.end();
}

lateness find_lateness(const summary& all, const std::vector<workload>& work) {
  lateness made;
  for (const channel& group : all.of<collectives>().channels) {
    const auto differs = [&](const channel_member& each) {
      return have_other_jobs(all, work, group.members[0].file, each.file);
    };
    if (!group.is_of_messages && group.members.size() > 1 && std::ranges::none_of(group.members, differs))
      group_judge(all, work, group).judge(made);
  }
  return made;
}

}  // namespace kernlight::topics
