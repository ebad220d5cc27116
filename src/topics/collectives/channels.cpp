#include "topics/collectives/channels.hpp"

#include "stats/quantile.hpp"
#include "topics/collectives/numbering.hpp"

namespace kernlight::topics {
namespace {

// Its place in the group plus one, or 0.
u64 place_in_group(const call_series& series, const rank_log& log, const group_key& group, std::optional<u64> rank) {
  for (const call_series& each : log.series) {
    if (each.group == series.group && each.member_plus_one != 0) return each.member_plus_one;
  }
  if (rank && group.rank_stride != 0) return (*rank + 1 - group.first_rank_plus_one) / group.rank_stride + 1;
  return group.ranks == 2 && series.peer_plus_one != 0 ? 3 - series.peer_plus_one : 0;
}

std::pair<std::string_view, u64> gpu_of(const stream::file_facts& file, const call_series& series) {
  const auto found = file.devices.find(series.device);
  return {file.host, found != file.devices.end() ? found->second.properties.pci_address : 0};
}

void note_shared_gpus(std::vector<channel>& all, const call_tables& tables,
                      const std::vector<stream::file_facts>& files) {
  std::map<std::pair<std::string_view, u64>, std::set<u64>> ranks_on;
  for (std::size_t file = 0; file < files.size(); ++file) {
    for (const call_series& each : tables.by_file[file].series) {
      const auto gpu = gpu_of(files[file], each);
      if (gpu.second != 0 && !tables.groups[each.group].on_host)
        ranks_on[gpu].insert(files[file].process.rank_plus_one);
    }
  }
  for (channel& each : all) {
    each.shares_gpu = std::ranges::any_of(each.members, [&](const channel_member& it) {
      return ranks_on[gpu_of(files[it.file], *it.series)].size() > 1;
    });
  }
}

// Kernels that name no group are taken for one only if no rank is missing, and all run the same equally often.
bool may_be_one_group(const channel& its, const call_tables& tables, const std::vector<stream::file_facts>& files) {
  u64 ranks = 0;
  for (const stream::file_facts& file : files)
    ranks = std::max({ranks, file.process.ranks, file.process.rank_plus_one});
  return its.members.size() == ranks && std::ranges::all_of(its.members, [&](const channel_member& each) {
           return files[each.file].process.rank() && !tables.by_file[each.file].sends_messages &&
                  each.series->last_finished == its.members[0].series->last_finished;
         });
}

}  // namespace

const timed_call* channel_member::find(u64 number) const {
  const auto found = std::ranges::lower_bound(series->latest, number - offset, {}, &timed_call::number);
  return found != series->latest.end() && found->number == number - offset ? &*found : nullptr;
}

// A collective that holds all ranks ends on all at nearly the same time, so the shortest part is the last to arrive,
// and no clocks are compared. That fails where ranks take turns on a GPU or a core, and where one may leave early.
void channel::for_each_match(const call_tables& tables, const std::function<void(const matched_call&)>& visit) const {
  constexpr double clocks_differ_ns = 1e6;
  if (members.size() < 2) return;
  matched_call made{std::vector<const timed_call*>(members.size()), std::vector<double>(members.size())};
  const auto advance = [&](std::size_t at, const timed_call& first) {
    const timed_call*& call = made.calls[at];
    const channel_member& member = members[at];
    const bool is_next =
        call != nullptr && call != &member.series->latest.back() && call[1].number + member.offset == first.number;
    call = is_next ? call + 1 : member.find(first.number);
    return call != nullptr &&
           (call->call == first.call || tables.calls[call->call].agrees_with(tables.calls[first.call]));
  };
  for (const timed_call& first : members[0].series->latest) {
    std::size_t found = 0;
    while (found < members.size() && advance(found, first)) ++found;
    if (found < members.size()) continue;
    const bool holds_all = holds_all_ranks(tables.calls[first.call].kind);
    const bool by_starts = hosts == 1 && (!holds_all || shares_gpu || tables.groups[group].on_host);
    double last_start = 0, first_end = first.duration, last_end = 0;
    for (std::size_t at = 0; at < members.size(); ++at) {
      const double start = stats::difference(made.calls[at]->start, first.start), ns = made.calls[at]->duration;
      made.arrivals[at] = by_starts ? start : -ns;
      last_start = std::max(last_start, start);
      first_end = std::min(first_end, start + ns), last_end = std::max(last_end, start + ns);
    }
    if (hosts == 1 && holds_all && last_start > first_end + clocks_differ_ns) continue;  // they are of different runs
    made.last_arrival = std::ranges::max(made.arrivals);
    made.transfer_ns = by_starts ? last_end - last_start : -made.last_arrival;
    visit(made);
  }
}

std::vector<channel> find_channels(const call_tables& tables, const std::vector<stream::file_facts>& files) {
  // By group, sender and receiver. A second file of one rank is of another run, and goes with the others' second.
  using key = std::array<u64, 4>;
  std::map<key, channel> found;
  std::map<std::pair<key, u64>, u64> runs;
  for (std::size_t file = 0; file < files.size(); ++file) {
    const rank_log& log = tables.by_file[file];
    const auto rank = files[file].process.rank();
    for (const call_series& series : log.series) {
      key its = {series.group};
      if (series.peer_plus_one != 0) {
        its[series.is_sent ? 1 : 2] = place_in_group(series, log, tables.groups[series.group], rank);
        its[series.is_sent ? 2 : 1] = series.peer_plus_one;
      }
      const u64 identity = series.member_plus_one != 0 ? series.member_plus_one : rank ? *rank + 1 : ~file;
      its[3] = runs[{its, series.peer_plus_one != 0 ? u64{series.is_sent} : identity}]++;
      channel& joined = found[its];
      joined.group = series.group, joined.is_of_messages = series.peer_plus_one != 0;
      joined.members.push_back({file, &series});
    }
  }
  std::vector<channel> all;
  for (auto& [unused, each] : found) {
    if (tables.groups[each.group].is_assumed && !may_be_one_group(each, tables, files)) continue;
    std::set<std::string_view> hosts;
    for (const channel_member& member : each.members)
      each.hosts += files[member.file].host.empty() || hosts.insert(files[member.file].host).second ? 1 : 0;
    line_up_numbers(each, tables);
    each.is_whole = each.members.size() == (each.is_of_messages ? 2 : tables.groups[each.group].ranks);
    all.push_back(std::move(each));
  }
  note_shared_gpus(all, tables, files);
  return all;
}

}  // namespace kernlight::topics
