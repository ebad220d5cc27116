#include "cuda/probe_records.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "format/artifacts.hpp"
#include "format/value_codec.hpp"
#include "record/losses.hpp"
#include "record/names.hpp"

namespace kernlight::cuda {
namespace {

namespace wire = ptx::wire;
using record::u64;

constexpr u64 events_in_a_part = 8192;  // so that each column stays below the limit for a text

u64 word_at(std::string_view bytes, u64 offset) {
  u64 word = 0;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

// Only the low half of the start's time is kept. The cycles say how often it has wrapped, at any rate near 1.5 GHz.
u64 elapsed_ns(const wire::header& header) {
  const u64 low = static_cast<std::uint32_t>(header.end_ns - header.start_ns);
  const double wraps =
      (static_cast<double>(header.end_cycle - header.start_cycle) / 1.7 - static_cast<double>(low)) / 0x1p32;
  return low + (static_cast<u64>(std::lround(std::clamp(wraps, 0.0, 0x1p20))) << 32);
}

}  // namespace

probe_table::probe_table(const format::value& described)
    : id(described["id"].count().value_or(0)),
      capacity(described["capacity"].count().value_or(0)),
      sites(described["sites"].items().size()),
      is_tritons(described["is_tritons"] == format::value(true)),
      mode(std::get<modes::probing>(modes::parse(described["mode"].text()))),
      encoded(format::encode(described)) {
  if (mode.strategy != modes::buffer_strategy::accumulate &&
      (!std::has_single_bit(capacity) || capacity < wire::event_bytes)) {
    throw std::invalid_argument("its table of sites is damaged. Compile it again.");
  }
}

void track_batch::add(const std::shared_ptr<const probe_table>& table, u64 device, const wire::header& header,
                      std::string_view payload, launch_thinner* thinner) {
  if (std::find(tables_.begin(), tables_.end(), table) == tables_.end()) tables_.push_back(table);
  format::track_part part{.table = table->id,
                          .device = device,
                          .grid_id = header.grid_id,
                          .cta = header.cta,
                          .warp = header.warp,
                          .sm = header.sm,
                          .events_before = header.events_before,
                          .end_ns = header.end_ns,
                          .end_cycle = header.end_cycle};
  if ((header.state & wire::header::last) != 0) {
    part.flags = format::track_part::last;
    part.track_cycles = header.end_cycle - header.start_cycle;
    part.track_ns = elapsed_ns(header);
    part.probe_cycles = header.probe_cycles;
  }
  if (table->mode.strategy != modes::buffer_strategy::accumulate) return add_events(*table, part, header, payload);
  part.flags |= format::track_part::sums;
  const u64 sites = std::min(table->sites, payload.size() / wire::sum_bytes);
  if (thinner != nullptr) {
    if (const auto launch = thinner->judge(header); !launch.is_kept) return add_to_sum(part, launch, sites, payload);
  }
  for (u64 site = 0; site < sites; ++site) {
    cycles_.put_varint(word_at(payload, site * wire::sum_bytes));
    sites_.put_varint(word_at(payload, site * wire::sum_bytes + sizeof(u64)));
  }
  add_part(part);
}

void track_batch::add_to_sum(const format::track_part& track, const launch_thinner::verdict& launch, u64 sites,
                             std::string_view payload) {
  auto& [sum, words] = summed_[{track.table, launch.launch}];
  if (sum.tracks++ == 0) {
    sum.table = track.table, sum.device = track.device, sum.grid_id = track.grid_id, sum.flags = track.flags;
    sum.end_ns = track.end_ns, sum.probe_cycles = track.probe_cycles;
  }
  if (launch.is_first_track) sum.flags |= format::track_part::opens_launch;
  sum.track_cycles += track.track_cycles, sum.track_ns += track.track_ns;
  words.resize(std::max<u64>(words.size(), 2 * sites));
  for (u64 at = 0; at < 2 * sites; ++at) words[at] += word_at(payload, at * sizeof(u64));
}

void track_batch::add_events(const probe_table& table, format::track_part part, const wire::header& header,
                             std::string_view payload) {
  const u64 stored = std::min<u64>({header.event_bytes, table.capacity, payload.size()}) / wire::event_bytes;
  const u64 lost = header.event_bytes / wire::event_bytes - stored;
  overwritten_ += lost;
  part.events_before += lost;
  const auto event = [&](u64 at) {
    const u64 offset = (lost + at) * wire::event_bytes & (table.capacity - 1);
    return offset + wire::event_bytes <= payload.size() ? word_at(payload, offset) : 0;
  };

  // An event has only the clock's low bits. Going back from the end, each is the nearest time that has those.
  // With `sched_stores` an entry is stored after the scopes within it, so the nearest may also be a later one.
  const unsigned dropped_bits = table.mode.has(modes::optimization::clock32) ? 32 : 16;
  const bool in_order = !table.mode.has(modes::optimization::sched_stores);
  times_.resize(stored);
  u64 time = header.end_cycle;
  for (u64 at = stored; at-- > 0;) {
    const u64 back = (time - event(at)) << dropped_bits;
    times_[at] = time -=
        in_order ? back >> dropped_bits : static_cast<u64>(static_cast<std::int64_t>(back) >> dropped_bits);
  }

  for (u64 first = 0; first == 0 || first < stored; first += events_in_a_part) {
    const u64 end = std::min(stored, first + events_in_a_part);
    u64 previous = header.end_cycle;
    for (u64 at = first; at < end; ++at) {
      sites_.put_varint(event(at) >> 48);
      cycles_.put_varint(format::zigzag(times_[at] - std::exchange(previous, times_[at])));
    }
    format::track_part piece = part;
    piece.events_before += first;
    if (end < stored) piece.flags = 0;
    add_part(piece);
  }
}

void track_batch::add_part(format::track_part part) {
  part.sites = texts_.emplace_back(sites_.view());
  part.cycles = texts_.emplace_back(cycles_.view());
  parts_.push_back(part);
  sites_.clear();
  cycles_.clear();
}

void track_batch::write(record::collector& to) {
  for (const auto& [key, sum] : std::exchange(summed_, {})) {
    for (std::size_t at = 0; at < sum.words.size(); ++at) (at % 2 == 0 ? cycles_ : sites_).put_varint(sum.words[at]);
    add_part(sum.part);
  }
  for (record::sink* file : to.files_for_probes()) {
    for (const auto& table : tables_) {
      const record::u32 owner = record::names.intern(format::owner_of_probes(table->id));
      if (file->first_sight_of(owner)) file->add_artifact({.owner = owner, .role = "table"}, table->encoded);
    }
    for (const format::track_part& part : parts_) file->add(part);
    if (overwritten_ > 0) file->add(format::loss{text_of(record::loss::probe_overwritten), overwritten_});
  }
}

}  // namespace kernlight::cuda
