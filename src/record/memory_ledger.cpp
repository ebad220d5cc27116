#include "record/memory_ledger.hpp"

#include <algorithm>
#include <vector>

namespace kernlight::record {

using format::allocator;
using format::memory_action;

memory_ledger::block memory_ledger::block_of(const memory_event& event) {
  return {event.bytes, event.site, event.owner, event.context, event.device, event.flags, event.from, event.use};
}

format::allocation memory_ledger::row_of(memory_action action, u64 time, u64 address, const block& its) {
  const device_state& device = devices_[its.device];
  return {time,     its.device, action,  its.from,  address,          its.bytes,
          its.site, its.owner,  its.use, its.flags, device.allocated, device.reserved};
}

void memory_ledger::apply(const memory_event& event, u64 time, const row_taker& take) {
  if (event.action == memory_action::identify) return identify(event, time, take);
  if (event.from == allocator::tensor) {
    apply_tensor(event);
  } else if (event.action == memory_action::release) {
    // One call can unmap many.
    const u64 end = event.address + std::max<u64>(event.bytes, 1);
    for (auto each = of_driver_.lower_bound(event.address); each != of_driver_.end() && each->first < end;)
      each = release(each, time, event.site, take);
    return;
  } else if (event.action == memory_action::allocate) {
    if (const auto stale = of_driver_.find(event.address); stale != of_driver_.end()) release(stale, time, 0, take);
    count(of_driver_[event.address] = block_of(event), true);
  }
  take(row_of(event.action, time, event.address, block_of(event)));
}

void memory_ledger::apply_tensor(const memory_event& event) {
  device_state& device = devices_[event.device];
  has_grown_ = has_grown_ || event.reserved > device.reserved;
  device.allocated = event.allocated, device.reserved = event.reserved, device.has_totals = true;
  if (event.action == memory_action::allocate) {
    block& its = device.tensors[event.address];
    device.known += event.bytes - its.bytes;
    its = block_of(event);
  } else if (event.action == memory_action::release) {
    if (const auto gone = device.tensors.extract(event.address)) device.known -= gone.mapped().bytes;
  }
}

// A tensor from before the recording becomes known here, with the size that the allocator must at least have given it.
void memory_ledger::identify(const memory_event& event, u64 time, const row_taker& take) {
  constexpr u64 grain = 512;
  device_state& device = devices_[event.device];
  const auto tensor = device.tensors.find(event.address);
  const auto other = tensor == device.tensors.end() ? of_driver_.find(event.address) : of_driver_.end();
  block* known = tensor != device.tensors.end()                                 ? &tensor->second
                 : other != of_driver_.end() && !is_segment(other->second.from) ? &other->second
                                                                                : nullptr;
  if (known == nullptr) {
    block earlier = block_of(event);
    earlier.bytes = (event.bytes + grain - 1) / grain * grain;
    if (device.has_totals && device.known + earlier.bytes > device.allocated) return;
    device.known += earlier.bytes;
    return take(row_of(memory_action::hold, time, event.address, device.tensors[event.address] = earlier));
  }
  // Of two modules that share a parameter, the first keeps it.
  if (known->use == event.use && (event.owner == 0 || known->owner != 0)) return;
  known->use = event.use, known->owner = event.owner;
  take(row_of(memory_action::identify, time, event.address, *known));
}

// Unless every segment has been seen, only the caching allocator can say what it has reserved.
void memory_ledger::count(const block& its, bool is_added) {
  device_state& device = devices_[its.device];
  if (its.from == allocator::managed || its.from == allocator::pinned) return;
  has_grown_ = has_grown_ || (is_added && is_segment(its.from));
  if (is_segment(its.from) && is_added && is_partial_) return;
  u64& sum = is_segment(its.from) ? device.reserved : device.outside;
  sum = is_added ? sum + its.bytes : sum - std::min(sum, its.bytes);
}

memory_ledger::driver_blocks::iterator memory_ledger::release(driver_blocks::iterator gone, u64 time, u32 site,
                                                              const row_taker& take) {
  block its = gone->second;
  count(its, false);
  its.site = site, its.owner = 0;
  take(row_of(memory_action::release, time, gone->first, its));
  return of_driver_.erase(gone);
}

void memory_ledger::end_context(u32 context, u64 time, const row_taker& take) {
  for (auto each = of_driver_.begin(); each != of_driver_.end();)
    each = each->second.context == context ? release(each, time, 0, take) : std::next(each);
}

format::memory_reading memory_ledger::read(const memory_event& event, u64 time) {
  device_state& device = devices_[event.device];
  const u64 total = event.address, free = std::min(total, event.bytes);
  const u64 explained = std::min(total - free, device.reserved + device.outside);
  return device.reading.emplace(format::memory_reading{time, event.device, total, free, total - free - explained,
                                                       event.allocated, event.reserved});
}

void memory_ledger::forget(unsigned which) {
  for (auto& [id, device] : devices_) {
    if ((which & memory_event::of_tensors) != 0) device.tensors.clear(), device.known = 0, device.has_totals = false;
    if ((which & memory_event::of_driver) != 0) device.outside = 0;
    if (!device.has_totals) device.allocated = device.reserved = 0;
  }
  if ((which & memory_event::of_driver) != 0) of_driver_.clear(), is_partial_ = true;
}

void memory_ledger::open(u64 device, u64 time, u64 flags, std::size_t most, const row_taker& take) {
  format::allocation first = row_of(memory_action::open, time, 0, {.device = static_cast<std::uint16_t>(device)});
  std::vector<std::pair<u64, block>> live(devices_[device].tensors.begin(), devices_[device].tensors.end());
  std::ranges::copy_if(of_driver_, std::back_inserter(live),
                       [&](const auto& each) { return each.second.device == device; });
  first.flags = flags | (is_partial_ ? format::allocation::partial : 0);
  if (live.size() > most) {
    const auto cut = live.begin() + static_cast<std::ptrdiff_t>(most);
    std::ranges::nth_element(live, cut, std::greater(), [](const auto& each) { return each.second.bytes; });
    if (std::any_of(cut, live.end(), [](const auto& each) { return each.second.from != allocator::tensor; }))
      first.flags |= format::allocation::partial;
    live.erase(cut, live.end());
  }
  std::ranges::sort(live, {}, [](const auto& each) { return each.first; });
  take(first);
  for (const auto& [address, its] : live) {
    format::allocation row = row_of(memory_action::hold, time, address, its);
    row.flags |= flags;
    take(row);
  }
}

}  // namespace kernlight::record
