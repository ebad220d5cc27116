#include "record/memory_writer.hpp"

#include <algorithm>

#include "record/memory_log.hpp"

namespace kernlight::record {
namespace {

constexpr u64 least_epoch_ns = 1'000'000'000;
// A row of a balance takes up to 16 bytes, and a balance may take a quarter of a segment, which is a tenth of the cap.
constexpr u64 cap_for_each_held_block = 640;

}  // namespace

using format::memory_action;

void memory_writer::open(sink& file) {
  if (file.keeps(options::memory)) sessions_.push_back({&file});
}

void memory_writer::close(sink& file) {
  std::erase_if(sessions_, [&](const session& each) { return each.file == &file; });
}

const u64* memory_writer::add_block(event_header header, const u64* words) {
  waiting_.push_back({.ticks = words[0],
                      .address = words[1],
                      .bytes = words[2] >> 8,
                      .allocated = words[3],
                      .reserved = words[4],
                      .site = header.path,
                      .audience = header.audience,
                      .device = static_cast<std::uint8_t>(words[2]),
                      .action = header.detail == 0 ? memory_action::allocate : memory_action::release});
  return words + 5;
}

const u64* memory_writer::add_event(const u64* words) {
  std::memcpy(static_cast<void*>(&waiting_.emplace_back()), words, sizeof(memory_event));
  return words + memory_event_words;
}

void memory_writer::write(u64 until_ticks, tick_converter& clock, const audiences& files_of) {
  if (!std::ranges::is_sorted(waiting_, {}, &memory_event::ticks))
    std::ranges::stable_sort(waiting_, {}, &memory_event::ticks);
  auto next = waiting_.begin();
  for (; next != waiting_.end() && next->ticks <= until_ticks; ++next) {
    // Finer times would only add noise to the file.
    constexpr u64 grain_ns = 1024;
    latest_ = std::max(latest_, clock.to_ns(next->ticks) / grain_ns * grain_ns);
    write(*next, latest_, files_of(next->audience));
  }
  waiting_.erase(waiting_.begin(), next);

  // A program that replays a graph allocates nothing, and would lose its balance to the cap.
  for (session& each : sessions_) {
    for (auto& [device, seen] : each.devices) {
      if (seen.segment) balance_if_due(each, device, latest_);
      repeat_peaks_if_due(*each.file, seen);
    }
  }
  if (const u64 now = now_ns(); now - epoch_at_ >= least_epoch_ns && ledger_.has_grown())
    epoch_at_ = now, ++memory_epoch;
}

void memory_writer::write(const memory_event& event, u64 time, const std::vector<sink*>& audience) {
  using type = memory_event::type;
  const bool is_whole = event.what != type::missed && event.action != memory_action::peak;
  for (session& each : sessions_) {
    each.hears = std::ranges::count(audience, each.file) > 0;
    each.keeps = each.hears && is_whole && each.file->covers(time, time);
    if (!each.keeps) {
      for (auto& [device, seen] : each.devices) seen.segment.reset();
    } else if (event.what != type::context_end &&
               (event.from == format::allocator::tensor || event.action != memory_action::release)) {
      balance_if_due(each, event.device, time);
    }
  }
  const auto give_all = [this](const format::allocation& row) {
    for (session& each : sessions_) give(each, row);
  };
  switch (event.what) {
    case type::row: return ledger_.apply(event, time, give_all);
    case type::context_end: return ledger_.end_context(event.context, time, give_all);
    case type::missed: return ledger_.forget(event.flags);
    case type::reading:
      const format::memory_reading reading = ledger_.read(event, time);
      for (const session& each : sessions_) {
        if (each.keeps || (each.hears && each.file->is_between_bursts(time))) each.file->add(reading);
      }
  }
}

void memory_writer::balance_if_due(session& to, u64 device, u64 time) {
  view& seen = to.devices[device];
  const u64 segment = to.file->segment_under_cap();
  if (seen.segment == segment) return;
  const u64 flags = seen.segment ? format::allocation::repeats : 0;
  seen.segment = segment;
  const std::size_t most = to.file->cap() == 0 ? SIZE_MAX : to.file->cap() / cap_for_each_held_block;
  ledger_.open(device, time, flags, most, [&](const format::allocation& row) { to.file->add_allocation(row); });
  if (const auto reading = ledger_.last_reading(device)) to.file->add(*reading);
}

// Also between bursts, where there is no balance.
void memory_writer::repeat_peaks_if_due(sink& file, view& seen) {
  const u64 segment = file.segment_under_cap();
  if (segment == 0 || std::exchange(seen.peaks_in, segment) == segment) return;
  for (const format::allocation& peak : {seen.most_allocated, seen.most_reserved}) {
    if (peak.time != 0) file.add_allocation(peak);
  }
}

void memory_writer::give(session& to, format::allocation row) {
  if (!to.keeps && !(to.hears && to.file->is_between_bursts(row.time))) return;
  view& seen = to.devices[row.device];
  const bool allocated_more = row.allocated > seen.most_allocated.allocated;
  const bool reserved_more = row.reserved > seen.most_reserved.reserved;
  if (to.keeps || row.action == memory_action::fail) to.file->add_allocation(row);
  if (!allocated_more && !reserved_more) return;
  row = {row.time, row.device, memory_action::peak, {}, 0, 0, row.site, 0, {}, 0, row.allocated, row.reserved};
  if (!to.keeps) to.file->add_allocation(row);
  row.flags = format::allocation::repeats;
  if (allocated_more) seen.most_allocated = row;
  if (reserved_more) seen.most_reserved = row;
}

}  // namespace kernlight::record
