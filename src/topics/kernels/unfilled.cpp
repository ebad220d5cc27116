#include "topics/kernels/unfilled.hpp"
#include "code/occupancy.hpp"
#include "stats/shares.hpp"

namespace kernlight::topics {
namespace {

unfilled_time waste_of(const format::kernel& launch, u64 own_ns, const format::device& device) {
  const u64 ctas = launch.grid_x * launch.grid_y * launch.grid_z;
  u64 room = launch.multiprocessors != 0 ? launch.multiprocessors : device.multiprocessors;
  if (own_ns < unfilled_meter::least_ns || ctas == 0 || room == 0 || ctas > 128 * room) return {};
  if (ctas >= room) {
    const u64 shared_bytes = launch.static_shared_bytes + launch.dynamic_shared_bytes;
    room *= resident_blocks(device, launch, launch.registers, shared_bytes).value_or(0);
    if (room == 0 || ctas <= room || ctas % room == 0 || ctas % room > room / 2) return {};
  }
  const u64 ns = stats::scaled(own_ns, 1 - stats::ratio(ctas, (ctas / room + 1) * room));
  return {ns, ns, ctas, room};
}

}  // namespace

std::optional<u64> resident_blocks(const format::device& device, const format::kernel& launch, u64 registers,
                                   u64 shared_bytes) {
  const code::sm_limits limits{device.threads_per_sm, device.blocks_per_sm, device.registers_per_sm,
                               device.shared_bytes_per_sm, 10 * device.major + device.minor};
  const u64 blocks = limits.resident_blocks(launch.block_x * launch.block_y * launch.block_z, registers, shared_bytes);
  return blocks == 0 ? std::nullopt : std::optional(blocks);
}

void unfilled_time::operator+=(const unfilled_time& more) {
  const u64 total = ns + more.ns;
  if (more.worst_ns > worst_ns) *this = more;
  ns = total;
}

void unfilled_meter::add(const format::kernel& launch, u64 own_ns, const format::device& device, unfilled_time& sum) {
  constexpr std::size_t most_held = 1U << 13;
  const u64 end = launch.start + launch.duration;
  launches_.push_back({launch.device, end - own_ns, end, waste_of(launch, own_ns, device), &sum});
  if (launches_.back().if_alone.ns > 0) wasting_stream_ = launch.stream;
  if (launches_.size() == most_held) settle();
}

void unfilled_meter::settle() {
  std::vector<u64> alone_ns(launches_.size());
  const auto wastes = [](const long_launch& each) { return each.if_alone.ns > 0; };
  if (std::ranges::none_of(launches_, wastes)) return launches_.clear();
  // Each launch's start and end. While one runs alone, the sum of the running ones' numbers is its own.
  std::vector<std::tuple<u64, u64, bool, std::size_t>> edges;
  for (std::size_t at = 0; at < launches_.size(); ++at) {
    const long_launch& each = launches_[at];
    if (each.start < each.end)
      edges.insert(edges.end(), {{each.device, each.start, true, at}, {each.device, each.end, false, at}});
  }
  if (!std::ranges::is_sorted(edges)) std::ranges::sort(edges);
  std::size_t running = 0, numbers = 0;
  u64 since = 0;
  for (const auto& [device, time, begins, at] : edges) {
    if (running == 1) alone_ns[numbers] += time - since;
    since = time;
    begins ? (++running, numbers += at) : (--running, numbers -= at);
  }
  for (std::size_t at = 0; at < launches_.size(); ++at) {
    long_launch& each = launches_[at];
    each.if_alone.ns = each.if_alone.worst_ns =
        stats::scaled(each.if_alone.ns, stats::ratio(alone_ns[at], each.end - each.start));
    *each.sum += each.if_alone;
  }
  launches_.clear();
}

}  // namespace kernlight::topics
