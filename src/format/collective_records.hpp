// The records of communication between ranks. See records.hpp for the rules of all records.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "format/columns.hpp"

namespace kernlight::format {

enum class collective_kind : std::uint8_t {
  unknown,
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  barrier,
  broadcast,
  reduce,
  gather,
  scatter,
  send,
  receive
};

constexpr std::string_view name_of(collective_kind kind) {
  constexpr std::array<std::string_view, 12> names = {"collective", "all_reduce", "all_gather", "reduce_scatter",
                                                      "all_to_all", "barrier",    "broadcast",  "reduce",
                                                      "gather",     "scatter",    "send",       "recv"};
  return names[static_cast<std::size_t>(kind)];
}

// From any library's word for it, such as "_allgather_base", "ncclAllGather" or "gloo:all_gather".
collective_kind collective_named(std::string_view word);

constexpr bool is_point_to_point(collective_kind kind) { return kind >= collective_kind::send; }
// No rank can finish it before all have begun.
constexpr bool holds_all_ranks(collective_kind kind) { return kind < collective_kind::broadcast; }

// Each rank has an equal share of its data.
constexpr bool has_shares(collective_kind kind) {
  using enum collective_kind;
  return kind == all_gather || kind == reduce_scatter || kind == all_to_all || kind == gather || kind == scatter;
}

// As nccl-tests counts a size: that of the larger of the two buffers.
constexpr u64 whole_bytes(collective_kind kind, u64 input_bytes, u64 ranks) {
  return kind == collective_kind::all_gather || kind == collective_kind::gather ? input_bytes * ranks : input_bytes;
}

// Of a dtype such as "bfloat16".
u64 bytes_of_element(std::string_view dtype);

// One rank's part in a collective, a send or a receive.
struct collective_call {
  static constexpr u64 on_host = 1;  // flag: Gloo runs it, and it has no kernel
  static constexpr u64 counted = 2;  // flag: `sequence` counts from wherever this recording began
  u64 id = 0;                        // within its process
  u64 thread = 0, path = 0, site = 0, time = 0;
  u64 name = 0;  // that of its `collective_kind`
  u64 group = 0, description = 0;
  u64 ranks = 0;  // in the group. 0: not known
  u64 first_rank_plus_one = 0,
      rank_stride = 0;  // the group's ranks in the job. The stride is 0 unless they are evenly spaced
  u64 member_plus_one = 0, peer_plus_one = 0;  // the rank's own place in the group, and that of its peer
  u64 sequence = 0;  // from 1, in its group; for a send or receive, among those of its direction and peer. 0: not known
  u64 bytes = 0;     // see `whole_bytes`. Without `ranks`, those of one rank's share
  u64 dtype = 0, flags = 0;

  // From the group's ranks in the job, or the first of them.
  void set_members(std::span<const u64> all);
  static void columns_before(auto& r, auto&& f, auto&&... more) {
    f(as::number("collective", delta{r.id}), as::number("thread", r.thread), as::path("scope", r.path),
      as::path("site", r.site), as::time("time_ns", delta{r.time}), as::name("name", r.name),
      as::name("group", r.group), as::name("description", r.description), as::maybe("ranks", r.ranks),
      as::number("first_rank_plus_one", r.first_rank_plus_one), as::number("rank_stride", r.rank_stride),
      as::number("member_plus_one", r.member_plus_one), as::number("peer_plus_one", r.peer_plus_one),
      as::maybe("sequence", delta{r.sequence}), as::number("bytes", r.bytes), as::name("dtype", r.dtype),
      as::number("flags", r.flags), more...);
  }
};

// One that has not finished, some time after it began. If it does, a `collective` with its id follows.
struct open_collective : collective_call {
  static constexpr u64 kind = 35;
  static constexpr u64 unlaunched = 4;  // flag: its call has returned without a kernel, as within a batch
  static constexpr u64 failed = 8;      // flag
  static void columns(auto& r, auto&& f) { columns_before(r, f); }
};

// One that has finished. Its times are those of its kernel, and 0 if it was to have one and had none.
struct collective : collective_call {
  static constexpr u64 kind = 36;
  static constexpr std::string_view exported_as = "collectives";
  u64 launch = 0, start = 0, duration = 0, device = 0;
  u64 others = 0;  // the other sends and receives of its kernel
  u64 replay = 0;  // from 1, if it was captured into a graph. `time` is then that of the replay's launch
  static void columns(auto& r, auto&& f) {
    columns_before(r, f, as::maybe("launch", delta{r.launch}), as::time("start_ns", delta{r.start}),
                   as::number("duration_ns", r.duration), as::number("device", r.device),
                   as::number("others", r.others), as::maybe("replay", r.replay));
  }
};

}  // namespace kernlight::format
