// The records of kernels' code and of what happens inside it. See records.hpp for the rules of all records.
#pragma once

#include <string_view>

#include "format/columns.hpp"

namespace kernlight::format {

struct compilation {
  static constexpr u64 kind = 16;
  static constexpr std::string_view exported_as = "compilations";
  static constexpr bool is_lasting = true;
  static constexpr u64 cache_hit = 1;  // flag
  static constexpr u64 earlier = 2;  // flag: it was compiled before the session saw it, and `time` is its first launch
  static constexpr u64 by_worker = 4;  // flag: one of Inductor's worker processes compiled it
  u64 time = 0, path = 0, name = 0, hash = 0, language = 0, backend = 0, variant = 0, flags = 0;
  u64 thread = 0, duration = 0;  // it ended at `time`
  std::string_view facts;        // a value
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::path("scope", r.path), as::name("name", r.name), as::name("hash", r.hash),
      as::name("language", r.language), as::name("backend", r.backend), as::name("variant", r.variant),
      as::number("flags", r.flags), as::number("thread", r.thread), as::maybe("duration_ns", r.duration),
      as::value("facts", r.facts));
  }
};

// What Triton was asked to launch. Launches and kernels refer to it by an id that holds within one chunk, so neither
// the writer nor a reader needs memory for all the calls of a run.
struct call {
  static constexpr u64 kind = 17;
  static constexpr u64 trial = 1;  // flag: an autotuner was timing it
  static constexpr u64 kept = 2;   // flag: the contents of its tensors are artifacts
  u64 id = 0;                      // from 1, in order
  u64 hash = 0, flags = 0, grid_x = 0, grid_y = 0, grid_z = 0, stream = 0;
  std::string_view arguments, metrics;  // values
  std::string_view addresses;
  static void columns(auto& r, auto&& f) {
    f(as::number("id", delta{r.id}), as::name("hash", r.hash), as::number("flags", r.flags),
      as::number("grid_x", r.grid_x), as::number("grid_y", r.grid_y), as::number("grid_z", r.grid_z),
      as::number("stream", r.stream), as::value("arguments", r.arguments), as::value("metrics", r.metrics),
      as::bytes("addresses", r.addresses));
  }
};

// A file that belongs to a compilation's hash, such as its PTX.
struct artifact {
  static constexpr u64 kind = 18;
  static constexpr std::string_view exported_as = "artifacts";
  static constexpr bool is_lasting = true;
  u64 owner = 0;
  std::string_view role, path;
  u64 content = 0, bytes = 0;
  std::string_view missing;  // why it has no content
  static void columns(auto& r, auto&& f) {
    f(as::name("owner", r.owner), as::text("role", r.role), as::text("path", r.path), as::number("content", r.content),
      as::number("bytes", r.bytes), as::text("missing", r.missing));
  }
};

// A piece of an artifact. Equal contents are written once.
struct content {
  static constexpr u64 kind = 19;
  static constexpr bool is_lasting = true;
  u64 id = 0;  // the hash of the whole
  u64 offset = 0;
  std::string_view bytes;
  static void columns(auto& r, auto&& f) {
    f(as::number("id", r.id), as::number("offset", r.offset), as::bytes("bytes", r.bytes));
  }
};

// One configuration of an autotuning, with the time that the autotuner itself measured.
struct trial {
  static constexpr u64 kind = 20;
  static constexpr std::string_view exported_as = "trials";
  static constexpr bool is_lasting = true;
  static constexpr u64 winner = 1;  // flag
  static constexpr u64 cached = 2;  // flag: the result was read from the autotuner's cache
  u64 tuning = 0, time = 0, name = 0, hash = 0;
  u64 duration = 0;  // 0: it did not run
  u64 flags = 0;
  std::string_view key, config;  // values
  static void columns(auto& r, auto&& f) {
    f(as::number("tuning", r.tuning), as::time("time_ns", delta{r.time}), as::name("name", r.name),
      as::name("hash", r.hash), as::maybe("duration_ns", r.duration), as::number("flags", r.flags),
      as::value("key", r.key), as::value("config", r.config));
  }
};

// What the probes of one unit of warps measured in one launch, or a part of that.
struct track_part {
  static constexpr u64 kind = 21;
  static constexpr u64 last = 1;          // flag: it ends its track, and has the three `track_` and `probe_` columns
  static constexpr u64 sums = 2;          // flag: `sites` has a count for each site, and `cycles` a sum
  static constexpr u64 opens_launch = 4;  // flag: it has `tracks`, and the first of its launch is among those
  u64 table = 0, device = 0, grid_id = 0, cta = 0, warp = 0, sm = 0, flags = 0;
  u64 events_before = 0;          // in its track, with any that were lost
  u64 end_ns = 0, end_cycle = 0;  // when it was written, by the GPU's timer and by the SM's clock
  u64 track_cycles = 0, track_ns = 0, probe_cycles = 0;
  // Varints for each event: twice its site, plus 1 for an exit; and its cycle less the one before, or less `end_cycle`.
  std::string_view sites, cycles;
  u64 tracks = 0;  // unless it is 0, this is the sum of so many tracks of one launch, and has no CTA, warp or SM
  static void columns(auto& r, auto&& f) {
    f(as::number("table", r.table), as::number("device", r.device), as::number("grid_id", delta{r.grid_id}),
      as::number("cta", delta{r.cta}), as::number("warp", r.warp), as::number("sm", r.sm), as::number("flags", r.flags),
      as::number("events_before", r.events_before), as::number("end_ns", delta{r.end_ns}),
      as::number("end_cycle", delta{r.end_cycle}), as::number("track_cycles", r.track_cycles),
      as::number("track_ns", r.track_ns), as::number("probe_cycles", r.probe_cycles), as::bytes("sites", r.sites),
      as::bytes("cycles", r.cycles), as::number("tracks", r.tracks));
  }
};

// One instant, by a GPU's own timer and by the recording's clock.
struct gpu_clock {
  static constexpr u64 kind = 22;
  u64 device = 0, gpu_ns = 0, time = 0;
  static void columns(auto& r, auto&& f) {
    f(as::number("device", r.device), as::number("gpu_ns", delta{r.gpu_ns}), as::time("time_ns", delta{r.time}));
  }
};

// How often a warp was found at one instruction, in one state, during a window of time.
struct stall {
  static constexpr u64 kind = 23;
  static constexpr std::string_view exported_as = "stalls";
  u64 start = 0, duration = 0, device = 0;
  u64 period = 0;  // cycles between two samples of an SM
  u64 cubin = 0, function = 0, offset = 0, reason = 0, count = 0;
  u64 launch = 0, path = 0;  // only if kernels were serialized
  static void columns(auto& r, auto&& f) {
    f(as::time("start_ns", delta{r.start}), as::number("duration_ns", r.duration), as::number("device", r.device),
      as::number("period", r.period), as::number("cubin", delta{r.cubin}), as::symbol("kernel", r.function),
      as::number("offset", delta{r.offset}), as::name("reason", r.reason), as::number("samples", r.count),
      as::maybe("launch", r.launch), as::path("scope", r.path));
  }
};

}  // namespace kernlight::format
