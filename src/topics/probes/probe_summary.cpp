#include "topics/probes/probe_summary.hpp"

#include <set>

#include "format/hash.hpp"
#include "stream/kernel_runs.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr u64 most_numbers = 1U << 16;  // later CTAs count in everything else
constexpr std::size_t most_signatures = 4096;

struct gathered {
  probe_summary out;
  std::set<std::array<u64, 3>> launches;  // process, id and start
  std::optional<format::kernel> shape;
  format::device device;
};

void add_track(gathered& to, const stream::track& each, const stream::file_facts& file) {
  probe_summary& out = to.out;
  out.kernel = each.kernel;
  out.sites.resize(each.totals.size());
  out.tracks += each.count();
  out.lost += each.lost;
  out.cycles += each.cycles;
  out.ns += each.time_at(each.cycles) - each.start;
  if (each.probe_cycles != 0) out.probe_cycles.add(each.probe_cycles);
  to.launches.insert({file.process.pid, each.grid_id, each.launch != nullptr ? each.launch->start : 0});
  if (const auto device = file.devices.find(each.device); each.launch != nullptr && device != file.devices.end()) {
    to.shape = *each.launch;
    to.device = device->second.properties;
  }
  for (std::size_t at = 0; at < each.totals.size(); ++at) {
    const auto [count, cycles] = each.totals[at];
    if (count == 0) continue;
    site_summary& site = out.sites[at];
    site.count += count;
    site.cycles += cycles;
    if (each.summed > 0) continue;
    site.of_tracks.add(cycles);
    site.by_warp.add(each.warp, cycles);
    site.by_cta.add(each.cta, cycles);
  }
}

void compare_resources(gathered& all) {
  probe_summary& out = all.out;
  const value &clean = out.kernel->described["clean"], &probed = out.kernel->described["probed"];
  out.registers = {clean["registers"].count(), probed["registers"].count()};
  out.spills = {spills_of(clean), spills_of(probed)};
  if (!all.shape) return;
  const u64 shared = all.shape->static_shared_bytes + all.shape->dynamic_shared_bytes;
  const u64 without = shared - std::min(shared, out.kernel->described["shared_bytes"].count().value_or(0));
  out.shared_bytes = {without, shared};
  if (out.registers.clean)
    out.resident_blocks.clean = resident_blocks(all.device, *all.shape, *out.registers.clean, without);
  out.resident_blocks.probed = resident_blocks(all.device, *all.shape, all.shape->registers, shared);
}

// A launch is clean if it ran another compilation than any with tracks. In CUDA C++ there is only the one, whose probes
// are then asleep; that is no fair comparison, and its registers show that it is the same.
void compare_times(const summary& from, std::map<u64, gathered>& all, const std::string& kernel) {
  std::set<std::string> with_probes;
  for (const compilation_row* row : from.of<compilations>().of_kernel(kernel)) {
    if (row->facts()["metadata"]["kernlight_probes"] == value(true)) with_probes.insert(row->hash);
  }
  std::map<u64, stats::distribution> clean;
  std::map<std::pair<u64, u64>, stats::distribution> probed;  // by table and signature
  for_each_run(from.inputs, kernel, {}, [&](const stream::kernel_run& run) {
    if (run.timed == nullptr || (run.call && run.call->is_trial())) return;
    const format::kernel& timed = *run.timed;
    const u64 signature = format::hash(fmt::format("{} {} {} {} {}", timed.grid_x, timed.grid_y, timed.grid_z,
                                                   timed.block_x, run.call ? run.call->encoded_arguments : ""));
    bool is_clean = !run.call || !with_probes.contains(run.call->hash);
    for (const auto& [table, each] : all) {
      if (each.out.kernel->name != kernel) continue;
      const bool has_tracks = each.launches.contains({run.pid, timed.grid_id, timed.start});
      if (has_tracks && probed.size() < most_signatures) probed[{table, signature}].add(timed.duration);
      is_clean = is_clean && !has_tracks && (run.call || timed.grid_id == 0);
    }
    if (is_clean && (clean.size() < most_signatures || clean.contains(signature))) clean[signature].add(timed.duration);
  });
  std::map<u64, u64> best_count;
  for (const auto& [key, times] : probed) {
    const auto twin = clean.find(key.second);
    const u64 weight = times.count() + (twin != clean.end() ? u64{1} << 60 : 0);
    if (weight <= best_count[key.first]) continue;
    best_count[key.first] = weight;
    all[key.first].out.launch_ns = {twin != clean.end() ? twin->second.percentile(50) : std::nullopt,
                                    times.percentile(50)};
  }
}

}  // namespace

void means_by_number::add(u64 number, u64 cycles) {
  if (number >= most_numbers) return;
  if (number >= sums_.size()) sums_.resize(number + 1);
  ++sums_[number].count;
  sums_[number].cycles += cycles;
}

std::vector<means_by_number::extreme> means_by_number::all() const {
  std::vector<extreme> means;
  for (u64 number = 0; number < sums_.size(); ++number) {
    if (sums_[number].count > 0) means.push_back({number, sums_[number].cycles / sums_[number].count});
  }
  return means;
}

std::pair<means_by_number::extreme, means_by_number::extreme> means_by_number::range() const {
  const std::vector<extreme> means = all();
  if (means.empty()) return {};
  const auto [least, most] =
      std::minmax_element(means.begin(), means.end(), [](extreme a, extreme b) { return a.cycles < b.cycles; });
  return {*least, *most};
}

std::vector<probe_summary> summarize_probes(const summary& from, const std::string& kernel) {
  std::map<u64, gathered> all;
  for (std::size_t at = 0; at < from.files.size(); ++at) {
    if (from.files[at].tracks == 0) continue;
    for_each_track(from.inputs[at], kernel,
                   [&](const stream::track& each) { add_track(all[each.kernel->id], each, from.files[at]); });
  }
  if (!kernel.empty() && !all.empty()) compare_times(from, all, kernel);
  std::vector<probe_summary> summaries;
  for (auto& [table, each] : all) {
    compare_resources(each);
    each.out.launches = each.launches.size();
    summaries.push_back(std::move(each.out));
  }
  std::sort(summaries.begin(), summaries.end(), [](const auto& a, const auto& b) { return a.cycles > b.cycles; });
  return summaries;
}

std::vector<std::size_t> sites_in_order(const stream::probed_kernel& kernel) {
  std::vector<std::vector<std::pair<u64, std::size_t>>> paths;
  for (const stream::site_row& site : kernel.sites) {
    constexpr std::size_t deepest = 128;
    auto path = site.parent && paths[*site.parent].size() < deepest ? paths[*site.parent]
                                                                    : std::vector<std::pair<u64, std::size_t>>();
    path.emplace_back(site.at.line, paths.size());
    paths.push_back(std::move(path));
  }
  std::sort(paths.begin(), paths.end());
  std::vector<std::size_t> order(paths.size());
  std::transform(paths.begin(), paths.end(), order.begin(), [](const auto& path) { return path.back().second; });
  return order;
}

}  // namespace kernlight::topics
