#include "stats/quantile.hpp"
#include "text/figures.hpp"
#include "topics/collectives/callers.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// Returns its stake.
u64 find_small_collectives(const summary& all, finding_list& out) {
  const collectives& found = all.of<collectives>();
  std::map<std::pair<collective_kind, host_place>, call_sums> by_line;
  for (std::size_t at = 0; at < found.calls.size(); ++at) {
    if (found.calls[at].is_steady && found.sums[at].in_a_row > 0)
      by_line[{found.calls[at].kind, found.calls[at].place}] += found.sums[at];
  }
  const budget& spent = all.of<steps>().spent;
  const u64 steps = all.steady_steps(),
            idle_ns = spent[part::communication] + spent[part::launching] + spent[part::other];
  u64 all_ns = 0;
  for (const auto& [key, sums] : by_line) {
    if (sums.in_a_row < (steps > 0 ? 8 * steps : 100 * all.files.size())) continue;
    const u64 stake = std::min(sums.in_a_row_ns, idle_ns);
    all_ns += stake;
    out.add(
        {.rule = "small_collectives",
         .stake_ns = stake,
         .evidence =
             fmt::format("{} calls of {}{} follow one another with a mean of {}, so their latency takes the time",
                         text::count(sums.count / std::max<u64>(steps, 1)), name_of(key.first),
                         steps > 0 ? " in a step" : "", text::bytes(sums.bytes / sums.count)),
         .next_step =
             key.second.what.starts_with(of_zero)
                 ? "Give ZeroRedundancyOptimizer parameters_as_bucket_view=True"
                 : "Unless each needs the result of the one before, put their tensors into one buffer and send that",
         .line = key.second.source()});
  }
  return all_ns;
}

std::string_view advice_on_overlap(std::string_view what) {
  if (what.starts_with(of_fsdp)) {
    return "Give each rank more work in a step, or send less: MixedPrecision with bfloat16, "
           "reshard_after_forward=False, or sharding only within a host";
  }
  if (what.starts_with(of_zero)) return "Give each rank more work in a step, or use overlap_with_ddp=True";
  if (what.ends_with(of_gradients)) {
    return "Give each rank more work in a step, or send less: DDP's no_sync while gradients accumulate, or its "
           "bf16_compress_hook";
  }
  return "If other work can go on without its result, start it with async_op=True or on a stream of its own. If not, "
         "send less, or split the work over fewer ranks";
}

// A pipeline's stages wait for each other by design. A late host would leave no gain.
void find_exposed(const summary& all, u64 explained_ns, finding_list& out) {
  const steps& found = all.of<steps>();
  const std::optional<double> unavoidable = all.of<ranks>().late.transfer_share;
  const u64 exposed_ns = stats::scaled(found.spent[part::communication], unavoidable.value_or(1));
  const u64 compute_ns = found.spent[part::compute], total_ns = found.spent.total();
  if (all.steady_steps() == 0 || all.of<ranks>().late.waits_for_a_host() || exposed_ns < total_ns / 10 ||
      explained_ns > exposed_ns / 3 || compute_ns < exposed_ns / 20 ||
      std::ranges::any_of(all.of<collectives>().by_file, &rank_log::sends_messages)) {
    return;
  }
  const auto places = found.places_of(part::communication);
  const host_place place =
      places.empty() || places[0].second.ns < found.spent[part::communication] / 3 ? host_place() : places[0].first;
  out.add(
      {.rule = "exposed_communication",
       .stake_ns = std::min(exposed_ns, std::max(compute_ns, exposed_ns / 2)),
       .evidence = fmt::format("For {} of the time, nothing is computed while {} {}",
                               text::percent(exposed_ns, total_ns), place.what.empty() ? "a collective" : place.what,
                               unavoidable ? "moves data" : "moves data or waits for another rank"),
       .next_step = unavoidable ? std::string(advice_on_overlap(place.what))
                                : "Report the files of all ranks together, to tell a late rank from a slow transfer",
       .line = place.source()});
}

// Against other groups that send the same between as many hosts, or else against what any network of GPUs gives.
// Reports the worst link only, and returns its stake.
u64 find_slow_links(const summary& all, finding_list& out) {
  constexpr double least_speed = 2e9;
  constexpr u64 bytes_to_saturate = 16U << 20;
  const collectives& found = all.of<collectives>();
  const auto likeness = [&](const link_speed& link) {
    const call_key& call = found.calls[link.call];
    const channel& its = found.channels[link.channel];
    return std::tuple(std::min(call.kind, collective_kind::send), call.bytes, its.members.size(), its.hosts,
                      found.groups[its.group].on_host);
  };
  std::map<decltype(likeness(found.links[0])), std::vector<double>> alike;
  for (const link_speed& each : found.links) alike[likeness(each)].push_back(each.quick_ns);

  std::optional<finding> worst;
  for (const link_speed& link : found.links) {
    const call_key& call = found.calls[link.call];
    const channel& its = found.channels[link.channel];
    const auto speed_at = [&](double ns) {
      return bus_bandwidth(call.kind, its.members.size(), static_cast<double>(call.bytes) / std::max(ns, 1.0) * 1e9);
    };
    const std::vector<double>& others = alike[likeness(link)];
    const double usual_ns = stats::quantile(others, 50);
    const bool lags = link.quick_ns > usual_ns * (others.size() > 2 ? 1.5 : 2);
    const bool crawls = !found.groups[its.group].on_host && call.bytes >= bytes_to_saturate &&
                        call.kind != collective_kind::unknown && speed_at(link.quick_ns) < least_speed;
    if (!lags && !crawls) continue;
    std::vector<std::size_t> files;
    u64 exposed_ns = 0;
    for (const channel_member& each : its.members) {
      files.push_back(each.file);
      exposed_ns += all.of<steps>().by_file[each.file].spent[part::communication];
    }
    // The ranks of other groups wait for these in turn.
    const double lost_ns = (lags ? link.quick_ns - usual_ns : link.quick_ns / 2) * static_cast<double>(link.count);
    const u64 stake = std::min(static_cast<u64>(lost_ns), exposed_ns / files.size()) * all.of<ranks>().rows.size();
    if (worst && worst->stake_ns >= stake) continue;
    worst = {.rule = "slow_link",
             .stake_ns = stake,
             .evidence = fmt::format(
                 "{} of {} among {} reaches a bus bandwidth of {}{}", name_of(call.kind), text::bytes(call.bytes),
                 list_files(files, all.files), describe_bandwidth(speed_at(link.quick_ns)),
                 lags ? fmt::format(", and {} in groups like theirs", describe_bandwidth(speed_at(usual_ns)))
                      : ", as sockets do"),
             .next_step =
                 lags
                     ? "Test the links among those ranks, as with nccl-tests, and see whether other traffic shares them"
                     : "See with NCCL_DEBUG=INFO whether NCCL has fallen back to sockets. If the network is no faster, "
                       "send less",
             .line = call.place.source()};
  }
  if (!worst) return 0;
  out.add(*worst);
  return worst->stake_ns;
}

}  // namespace

void collectives::find(const question& asked, finding_list& out) const {
  if (calls.size() == 0) return;
  const u64 explained_ns = find_small_collectives(asked.all, out);
  find_exposed(asked.all, explained_ns + find_slow_links(asked.all, out), out);
}

}  // namespace kernlight::topics
