#include "cuda/nccl_ranges.hpp"

#include <fmt/format.h>

#include <map>

#include "record/collectives.hpp"

namespace kernlight::cuda {
namespace {

using record::u64;

struct communicator {
  u64 ranks = 0, member_plus_one = 0, calls = 0;
  bool has_other_members_here = false;  // their calls cannot be told apart
};

struct communicators {
  sync::mutex mutex;
  std::map<u64, communicator> all GUARDED_BY(mutex);
};

communicators& known_communicators() {
  static auto* const one = new communicators;
  return *one;
}

struct nccl_thread {
  unsigned depth = 0, entered_at = 0;
};
constinit thread_local nccl_thread in_nccl;

// A large id is a double by now, and alike in every rank.
std::optional<u64> number_named(record::metrics values, std::string_view name) {
  for (const metric& each : values) {
    if (!each.name.starts_with(name)) continue;
    if (const auto* whole = std::get_if<std::int64_t>(&each.value)) return static_cast<u64>(*whole);
    if (const auto* real = std::get_if<double>(&each.value); real != nullptr && *real >= 0 && *real < 0x1p64)
      return static_cast<u64>(*real);
  }
  return std::nullopt;
}

u64 communicator_in(record::metrics values) { return number_named(values, "NCCL communicator ID").value_or(0); }

// The ranges that make or end one say who its members are. That of a split has those of the parent.
void note_members(record::metrics values) {
  const u64 id = communicator_in(values);
  const auto ranks = number_named(values, "No. of "), rank = number_named(values, "Rank");
  if (id == 0 || !ranks || number_named(values, "Parent")) return;
  communicators& known = known_communicators();
  const sync::guard lock(known.mutex);
  communicator& its = known.all[id];
  if (!rank || (its.member_plus_one != 0 && its.member_plus_one != *rank + 1)) its.has_other_members_here = true;
  its.ranks = *ranks;
  its.member_plus_one = rank ? *rank + 1 : 0;
}

}  // namespace

void begin_nccl_range(const nvtx_event& event) {
  ++in_nccl.depth;
  const u64 id = communicator_in(event.values());
  const auto bytes = number_named(event.values(), "Message size");
  const format::collective_kind kind = format::collective_named(event.text());
  if (id == 0 || !bytes || kind == format::collective_kind::unknown) return note_members(event.values());

  communicators& known = known_communicators();
  sync::guard lock(known.mutex);
  communicator& held = known.all[id];
  if (!is_point_to_point(kind)) ++held.calls;
  const communicator its = held;
  lock.unlock();
  if (its.ranks == 1) return;

  format::collective_call call{.name = record::names.intern(name_of(kind)),
                               .group = record::names.intern(fmt::format("{:08x}", id >> 32)),
                               .ranks = its.ranks,
                               .member_plus_one = its.member_plus_one,
                               .sequence = its.calls,
                               .bytes = *bytes * (has_shares(kind) ? std::max<u64>(its.ranks, 1) : 1)};
  if (is_point_to_point(kind)) {
    call.peer_plus_one = number_named(event.values(), "Peer rank").value_or(0) + 1;
    call.sequence = record::count_message(id, kind, call.peer_plus_one);
  }
  if (its.has_other_members_here) call.sequence = call.member_plus_one = 0;
  if (record::enter_collective(call)) in_nccl.entered_at = in_nccl.depth;
}

void end_nccl_range(record::metrics values) {
  if (in_nccl.depth == 0) return;
  if (in_nccl.depth-- == in_nccl.entered_at) in_nccl.entered_at = 0, record::leave_collective();
  note_members(values);
}

}  // namespace kernlight::cuda
