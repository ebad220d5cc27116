#include "topics/devices/usage.hpp"

namespace kernlight::topics {

constexpr std::size_t kept_pauses = 1U << 16;

void usage_meter::add(const format::pause& pause) {
  pauses_.push_back(pause);
  ++pauses_added_;
  if (pauses_.size() > kept_pauses) pauses_.pop_front();
}

stats::busy_time usage_meter::device::copy_of_working() const {
  stats::busy_time copy = only_working.value_or(working_or_paused);
  copy.on_gaps = {};
  return copy;
}

void usage_meter::add_apart(device& each, std::uint64_t start, std::uint64_t end, bool is_collective) {
  if (!each.apart) each.apart = {each.copy_of_working(), stats::busy_time()};
  (*each.apart)[is_collective ? 1 : 0].add(start, end);
}

void usage_meter::add_devices(std::size_t count) {
  while (devices_.size() < count) devices_.emplace_back().working_or_paused.on_gaps = on_gaps_;
}

void usage_meter::apply_pauses(device& each, bool at_end) {
  const std::uint64_t oldest = pauses_added_ - pauses_.size();
  if (each.next_pause < oldest) {
    each.missed_pauses = true;
    each.next_pause = oldest;
  }
  for (; each.next_pause < pauses_added_; ++each.next_pause) {
    const format::pause& pause = pauses_[each.next_pause - oldest];
    const std::uint64_t end = pause.start + pause.duration;
    if (end > each.last && !at_end) return;
    if (!each.only_working) each.only_working = each.copy_of_working();
    each.working_or_paused.add(std::max(pause.start, each.first), std::min(end, each.last));
  }
}

std::map<std::uint64_t, device_usage> usage_meter::finish() {
  std::map<std::uint64_t, device_usage> usage;
  for (std::size_t id = 0; id < devices_.size(); ++id) {
    device& each = devices_[id];
    if (each.first > each.last) continue;
    apply_pauses(each, true);
    const std::uint64_t span = each.last - each.first;
    const std::uint64_t not_idle = each.working_or_paused.finish();
    usage[id] = {
        each.only_working ? each.only_working->finish() : not_idle, span - std::min(span, not_idle),
        (!each.only_working || each.only_working->exact()) && each.working_or_paused.exact() && !each.missed_pauses};
    if (!each.apart) continue;
    device_usage& its = usage[id];
    its.communication_ns = std::min(its.busy_ns, (*each.apart)[1].finish());
    const std::uint64_t both = (*each.apart)[0].finish() + its.communication_ns;
    its.overlapped_ns = std::min(its.communication_ns, both - std::min(both, its.busy_ns));
  }
  return usage;
}

}  // namespace kernlight::topics
