#include "text/figures.hpp"
#include "topics/memory/causes.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr u64 least_steps = 3, many_sizes = 4;

std::optional<finding> of_failure(const device_memory& device) {
  if (device.failures.empty()) return std::nullopt;
  const memory_failure& last = device.failures.front();
  const memory_verdict verdict = judge(last);
  return finding{.rule = "out_of_memory",
                 .evidence = fmt::format("Memory runs out when {}. {}", describe_request(last), verdict.evidence),
                 .next_step = verdict.remedy,
                 .line = verdict.line,
                 .stake_bytes = last.requested};
}

std::optional<finding> of_growth(const device_memory& device) {
  const auto found = std::ranges::find_if(device.growths, is_harmful);
  if (found == device.growths.end()) return std::nullopt;
  memory_verdict verdict = judge(*found);
  const auto failure =
      std::ranges::find_if(device.failures, [](const memory_failure& each) { return judge(each).cause == "growth"; });
  if (const auto step = failure != device.failures.end() ? failure->when.step : std::nullopt) {
    verdict.evidence += fmt::format(". It runs out in step {}", text::count(*step));
  } else if (found->runs_out_at) {
    verdict.evidence += fmt::format(". It will run out by step {}", text::count(*found->runs_out_at));
  }
  return finding{.rule = "memory_growth",
                 .evidence = verdict.evidence,
                 .next_step = verdict.remedy,
                 .line = verdict.line,
                 .stake_bytes = found->step_bytes};
}

std::optional<finding> of_unused_segments(const device_memory& device, u64 stake_ns) {
  const u64 unused = device.peak_reserved - std::min(device.peak_reserved, device.peak_allocated + device.graph_pools);
  const u64 much = std::min<u64>(1'000'000'000, (device.limit != 0 ? device.limit : device.total) / 10);
  const bool is_wasteful = unused >= std::max(much, device.peak_allocated / 2);
  if (device.is_expandable || device.segment_sizes < many_sizes || (!is_wasteful && device.retries.steps < 2))
    return std::nullopt;
  std::string evidence = fmt::format("Tensors vary in size, so the allocator reserves {} for at most {} of them",
                                     text::bytes(device.peak_reserved), text::bytes(device.peak_allocated));
  if (device.retries.count > 0)
    evidence += fmt::format(", and frees its cache to retry in {} steps", text::count(device.retries.steps));
  return finding{.rule = "fragmentation",
                 .stake_ns = stake_ns,
                 .evidence = evidence,
                 .next_step = std::string(use_expandable_segments),
                 .line = (device.retries.count > 0 ? device.retries.place : device.reserved_peak.place).source(),
                 .stake_bytes = std::max<u64>(unused, 1)};
}

// At most one, since they all have the same time at stake.
std::optional<finding> of_habits(const device_memory& device, u64 stake_ns) {
  if (auto found = of_unused_segments(device, stake_ns)) return found;
  // A retry is how expandable segments close their holes.
  if (device.retries.steps >= 2 && (!device.is_expandable || device.retries.is_usual)) {
    return finding{
        .rule = "allocator_retries",
        .stake_ns = stake_ns,
        .evidence = fmt::format(
            "Memory is so short that the allocator frees its cache and asks again, {} times in {} steady steps",
            text::count(device.retries.count), text::count(device.retries.steps)),
        .next_step = "Leave it more room: lower the peak, or use fewer streams, since each has a cache of its own",
        .line = device.retries.place.source(),
        .stake_bytes = std::max<u64>(device.peak_reserved, 1)};
  }
  if (device.mallocs.steps < least_steps) return std::nullopt;
  const bool is_emptied = device.emptyings.steps >= device.mallocs.steps / 2;
  const bool is_direct = device.mallocs.place.what.starts_with("cu");
  // Otherwise some library's cache is still filling.
  if (!is_emptied && !device.mallocs.is_usual && (!is_direct || device.mallocs.place.is_in_library()))
    return std::nullopt;
  return finding{.rule = "steady_allocation",
                 .stake_ns = stake_ns,
                 .evidence = fmt::format("{} steady steps get memory from CUDA {} times, {}",
                                         text::count(device.mallocs.steps), text::count(device.mallocs.count),
                                         is_emptied && !is_direct ? "because the allocator's cache is emptied"
                                                                  : "most often for " + device.mallocs.place.label()),
                 .next_step = is_direct    ? "Allocate once before the loop, or from a pool, as cudaMallocAsync does"
                              : is_emptied ? "Do not call torch.cuda.empty_cache() within the loop"
                                           : "Run the largest input first, so that later ones find room in the cache",
                 .line = (is_emptied && !is_direct ? device.emptyings : device.mallocs).place.source()};
}

}  // namespace

// Ranks mostly share a fault, so each rule speaks once, of the device with the most at stake.
void memory::find(const question& asked, finding_list& out) const {
  std::map<std::string_view, std::pair<finding, std::size_t>> worst;
  for (const device_memory& device : devices) {
    const auto failure = of_failure(device), growth = of_growth(device);
    const bool is_explained = growth || (failure && judge(device.failures.front()).cause == "fragmentation");
    for (auto each : {failure, growth,
                      is_explained ? std::nullopt : of_habits(device, asked.all.of<steps>().spent[part::allocation])}) {
      if (!each) continue;
      if (devices.size() > 1) each->evidence = fmt::format("{}: {}", label(asked.all, device), each->evidence);
      auto& [its, count] = worst[each->rule];
      if (count++ == 0 || each->stake_bytes > its.stake_bytes) its = std::move(*each);
    }
  }
  for (auto& [rule, its] : worst) {
    if (its.second > 1) its.first.evidence += fmt::format(". The same holds for {} more", its.second - 1);
    out.add(std::move(its.first));
  }
}

}  // namespace kernlight::topics
