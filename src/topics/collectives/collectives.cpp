#include <fmt/ranges.h>

#include "stats/quantile.hpp"
#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {

void collectives::end_file(stream::context& /*in*/) {
  static_cast<call_tables&>(*this) = std::exchange(reader_, nullptr)->finish();
}

void collectives::merge(collectives& part, const stream::placement& /*at*/) {
  std::vector<std::uint32_t> numbers;
  for (std::size_t at = 0; at < part.calls.size(); ++at) {
    call_key key = part.calls[at];
    key.group = groups.number_of(part.groups[key.group]);
    numbers.push_back(calls.number_of(key));
    sums.resize(calls.size());
    sums[numbers.back()] += part.sums[at];
  }
  part.by_file.resize(1);
  for (call_series& series : by_file.emplace_back(std::move(part.by_file[0])).series) {
    series.group = groups.number_of(part.groups[series.group]);
    for (timed_call& each : series.latest) each.call = numbers[each.call];
    for (open_call& each : series.open) each.call = numbers[each.call];
  }
}

void collectives::measure(std::size_t number) {
  constexpr u64 large_bytes = 1U << 20, least_count = 5;
  const channel& its = channels[number];
  std::map<std::uint32_t, std::vector<double>> large;
  its.for_each_match(*this, [&](const matched_call& match) {
    for (std::size_t at = 0; at < match.calls.size(); ++at) {
      call_sums& sum = sums[match.calls[at]->call];
      ++sum.matched;
      sum.matched_ns += static_cast<u64>(match.calls[at]->duration);
      sum.waiting_ns += static_cast<u64>(match.waiting_ns(at));
      sum.transfer_ns += static_cast<u64>(match.transfer_ns);
    }
    const call_key& key = calls[match.calls[0]->call];
    if (key.is_steady && !key.is_rounded && key.bytes >= large_bytes)
      large[match.calls[0]->call].push_back(match.transfer_ns);
  });
  // Otherwise a transfer may hold the wait for a rank that has no file, or for another peer.
  const auto shares_kernels = [](const channel_member& each) { return each.series->shares_kernels; };
  if (!its.is_whole || its.shares_gpu || std::ranges::any_of(its.members, shares_kernels)) return;
  const auto most = std::ranges::max_element(
      large, {}, [&](const auto& each) { return calls[each.first].bytes * each.second.size(); });
  if (most != large.end() && most->second.size() >= least_count)
    links.push_back({number, most->first, stats::quantile(most->second, 10), most->second.size()});
}

void collectives::finish(const summary& all) {
  channels = find_channels(*this, all.files);
  stuck = find_hangs(channels, *this, all.files);
  for (std::size_t at = 0; at < groups.size(); ++at) group_sizes.push_back(groups[at].ranks);
  // NCCL does not say it of a communicator that is split off.
  for (const channel& each : channels) {
    if (!each.is_of_messages && groups[each.group].ranks == 0 && each.members.size() > 1 && all.missing_ranks.empty())
      group_sizes[each.group] = each.members.size();
  }
  for (std::size_t at = 0; at < channels.size(); ++at) {
    if (!groups[channels[at].group].is_assumed) measure(at);
  }
}

std::string describe_bandwidth(double bytes_per_second) {
  return bytes_per_second >= 1 ? text::bytes(static_cast<u64>(std::min(bytes_per_second, 0x1p62))) + "/s" : "-";
}

double bus_bandwidth(collective_kind kind, u64 ranks, double algorithm_bandwidth) {
  using enum collective_kind;
  if (kind == broadcast || kind == reduce || is_point_to_point(kind)) return algorithm_bandwidth;
  if (ranks == 0 || kind == unknown) return 0;
  return algorithm_bandwidth * stats::ratio(ranks - 1, ranks) * (kind == all_reduce ? 2 : 1);
}

std::string list_ranks(std::vector<u64> ranks) {
  constexpr std::size_t most_runs = 8;
  std::ranges::sort(ranks);
  std::vector<std::string> runs;
  std::size_t at = 0;
  while (at < ranks.size() && runs.size() < most_runs) {
    const std::size_t first = at++;
    while (at < ranks.size() && ranks[at] <= ranks[at - 1] + 1) ++at;
    runs.push_back(at - first == 1 ? std::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[at - 1]));
  }
  return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s", fmt::join(runs, ", "),
                     at < ranks.size() ? fmt::format(" and {} more", ranks.size() - at) : "");
}

std::string list_files(const std::vector<std::size_t>& chosen, const std::vector<stream::file_facts>& files) {
  std::vector<u64> ranks;
  for (const std::size_t each : chosen) {
    if (const auto rank = files[each].process.rank()) ranks.push_back(*rank);
  }
  if (ranks.size() == chosen.size()) return list_ranks(ranks);
  return files[chosen[0]].label() + (chosen.size() > 1 ? fmt::format(" and {} more", chosen.size() - 1) : "");
}

}  // namespace kernlight::topics
