#include "topics/roofline/headroom.hpp"

namespace kernlight::topics {
namespace {

// A good kernel reaches this much of a peak, and takes this long to start and end.
constexpr double attainable_share = 0.9;
constexpr u64 ramp_ns = 3'000;

u64 gain_with(const launch_group& group, relief fix) {
  unit_shares after(group.work);
  if (fix == relief::waiting && after.fullest() >= bounding_share) return 0;
  if (fix == relief::width || fix == relief::spills) after[unit::l1] = 0;
  if (fix == relief::spills) after[unit::l2] = 0;
  if (fix == relief::spills && group.tensors.bytes > 0) {
    // Its tensors may be both read and written.
    const double least = 2 * stats::ratio(group.tensors.bytes * group.count, group.ns) / group.work.peak_rate();
    after[unit::dram] = std::min(after[unit::dram], least);
  }
  return gain_of(group, after);
}

}  // namespace

unit_shares::unit_shares(const counted& work) : array() {
  for (std::size_t which = 0; which < unit_count; ++which) at(which) = work.likely_share_of(static_cast<unit>(which));
}

u64 gain_of(const launch_group& group, const unit_shares& after) {
  const u64 best_ns = stats::scaled(group.ns, after.fullest() / attainable_share) + group.count * ramp_ns;
  return after.fullest() >= roof_share ? 0 : group.ns - std::min(group.ns, best_ns);
}

headroom headroom_of(const summary& all, const kernel_row& kernel, relief fix) {
  if (const counted_kernel* row = all.of<roofline>().named(kernel.name)) {
    u64 seen_ns = 0, gain_ns = 0;
    for (const auto& [key, group] : row->groups) seen_ns += group.ns, gain_ns += gain_with(group, fix);
    if (seen_ns > 0 && !row->work.left_out())
      return {stats::scaled(kernel.advised_ns, stats::ratio(gain_ns, seen_ns)), true};
  }
  headroom found{kernel.advised_ns};
  if (const auto its = rates_of(all, kernel))
    found.declared = std::max(its->share_of_peak_bytes, its->share_of_peak_flops);
  const auto least = rates_of(all, {{"bytes", kernel.triton.tensor_bytes}}, kernel.triton.tensors_ns);
  // Above the peak, it touches only a part of them, or finds them in L2.
  if (least && least->share_of_peak_bytes > 0 && least->share_of_peak_bytes <= 1)
    found.by_tensors = least->share_of_peak_bytes;
  const double share = std::max(found.declared, found.by_tensors).value_or(0);
  const bool is_near = share >= (fix == relief::waiting ? bounding_share : roof_share);
  found.ns = is_near ? 0 : stats::scaled(found.ns, 1 - share / attainable_share);
  return found;
}

// At the roof of DRAM, warps wait for memory just as they do far from it. So that takes some measure of the traffic.
u64 stake_of_wait(const summary& all, const kernel_row& kernel, u64 waiting_ns, bool is_for_memory) {
  const headroom room = headroom_of(all, kernel, relief::waiting);
  const bool is_unmeasured = !room.is_counted && !room.declared && !room.by_tensors;
  return room.may_be_at_roof() || (is_for_memory && is_unmeasured) ? 0 : std::min(room.ns, waiting_ns);
}

}  // namespace kernlight::topics
