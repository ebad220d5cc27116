// The records of a recording, as docs/format.md describes them.
//
// A record lists its columns once, in file order, each with its name and type. It is a table if it is
// `exported_as` one, and one that `is_lasting` outlives a size cap. Released files stay readable as long as kinds and
// columns are only ever appended and zero means "unknown" in every new column.
#pragma once

#include <optional>
#include <string_view>
#include <tuple>

#include "format/code_records.hpp"
#include "format/collective_records.hpp"
#include "format/columns.hpp"
#include "format/counter_records.hpp"
#include "format/memory_records.hpp"
#include "format/step_records.hpp"

namespace kernlight::format {

enum class context : std::uint8_t { shadow = 0, python = 1 };

constexpr std::string_view name_of(context which) { return which == context::python ? "python" : "shadow"; }

// No file says `launcher` of itself: a process is one if a rank names it.
enum class role : std::uint8_t { unknown = 0, main = 1, rank = 2, worker = 3, launcher = 4 };

constexpr std::string_view name_of(role which) {
  switch (which) {
    case role::main: return "main";
    case role::rank: return "rank";
    case role::worker: return "worker";
    case role::launcher: return "launcher";
    default: return "unknown";
  }
}

struct process {
  static constexpr u64 kind = 1;
  static constexpr std::string_view exported_as = "processes";
  static constexpr bool is_lasting = true;
  static constexpr u64 untimed = 1;            // flag: it was read from a log that has no GPU times
  static constexpr u64 without_arguments = 2;  // flag: the user left them out
  static constexpr u64 without_source = 4;     // flag: the same
  static constexpr u64 knows_triton = 8;       // flag: its writer describes Triton's launches
  static constexpr u64 shares_cap = 16;  // flag: once it has ended, its file may be deleted for those of later workers
  static constexpr u64 follows_failure = 32;  // flag: the recording that it replaced had failed
  static constexpr u64 with_operators = 64;   // flag: operators and waits were asked for
  u64 pid = 0, parent_pid = 0;
  u64 rank_plus_one = 0;
  format::context context = context::shadow;
  u64 start = 0;
  u64 unix_start = 0;  // the same instant as `start`, on the wall clock
  std::string_view host, command, writer;
  u64 flags = 0;
  std::string_view modes;   // with a space between two
  u64 ranks = 0;            // in its job
  u64 run = 0, launch = 0;  // see record/job.hpp
  u64 name = 0;             // the hash of NAME.klt, as it was asked for, without its folder
  format::role role = role::unknown;
  u64 launcher_pid = 0;  // of the recorded process that started this rank
  u64 previous_end = 0;  // when the recording that it replaced ended, on the wall clock
  u64 overhead_ppm = 0;  // its budget, in millionths of the run. 0: it has none, and traces everything
  [[nodiscard]] u64 job() const { return launch != 0 ? launch : run; }
  [[nodiscard]] std::optional<u64> rank() const {
    return rank_plus_one == 0 ? std::nullopt : std::optional(rank_plus_one - 1);
  }
  static void columns(auto& r, auto&& f) {
    f(as::number("pid", r.pid), as::number("parent_pid", r.parent_pid), as::number("rank_plus_one", r.rank_plus_one),
      as::number("context", r.context), as::time("start_ns", r.start), as::number("start_unix_ns", r.unix_start),
      as::text("host", r.host), as::text("command", r.command), as::text("writer", r.writer),
      as::number("flags", r.flags), as::text("modes", r.modes), as::number("ranks", r.ranks), as::number("run", r.run),
      as::number("launch", r.launch), as::number("name", r.name), as::number("role", r.role),
      as::number("launcher_pid", r.launcher_pid), as::number("previous_end", r.previous_end),
      as::number("overhead_ppm", r.overhead_ppm));
  }
};

// Those from `module` to `backward` are the steps of a site, which is a path apart from scopes. See `operator_call`.
enum class name_role : std::uint8_t {
  text = 0,
  scope = 1,
  state = 2,
  python = 3,
  operation = 4,
  module = 5,    // "CLASS PATH", such as "MLP layers.3.mlp", or the class alone for a module within no other
  line = 6,      // "FILE:LINE": where the user's code called the next step
  range = 7,     // of `record_function`
  op = 8,        // such as "aten::mm"
  backward = 9,  // a node of autograd. Its parent is the site of its forward operator, where that is known
  native = 10    // a frame of compiled code; see code/host_code.hpp
};

// How the range around an optimizer's step begins.
inline constexpr std::string_view optimizer_range = "Optimizer.step#";

// A string, or the last step of a path. Id 0 is the empty string and the root of all paths.
struct name {
  static constexpr u64 kind = 2;
  u64 id = 0, parent = 0;
  name_role role = name_role::text;
  std::string_view text;
  static void columns(auto& r, auto&& f) {
    f(as::number("id", delta{r.id}), as::number("parent", r.parent), as::number("role", r.role),
      as::text("text", r.text));
  }
};

struct thread {
  static constexpr u64 kind = 3;
  static constexpr std::string_view exported_as = "threads";
  static constexpr bool is_lasting = true;
  u64 id = 0;
  std::string_view name;
  static void columns(auto& r, auto&& f) { f(as::number("thread", r.id), as::text("name", r.name)); }
};

struct device {
  static constexpr u64 kind = 4;
  static constexpr std::string_view exported_as = "devices";
  static constexpr bool is_lasting = true;
  u64 id = 0;
  std::string_view name;
  u64 major = 0, minor = 0, multiprocessors = 0, memory_bytes = 0;
  u64 clock_khz = 0, memory_clock_khz = 0, memory_bus_bits = 0, l2_bytes = 0;
  u64 threads_per_sm = 0, blocks_per_sm = 0, registers_per_sm = 0, shared_bytes_per_sm = 0;
  u64 driver_version = 0, cupti_version = 0;
  u64 pci_address = 0;  // its domain << 16, bus << 8 and device, which tell it from the others of its host
  static void columns(auto& r, auto&& f) {
    f(as::number("device", r.id), as::text("name", r.name), as::number("major", r.major), as::number("minor", r.minor),
      as::number("multiprocessors", r.multiprocessors), as::number("memory_bytes", r.memory_bytes),
      as::number("clock_khz", r.clock_khz), as::number("memory_clock_khz", r.memory_clock_khz),
      as::number("memory_bus_bits", r.memory_bus_bits), as::number("l2_bytes", r.l2_bytes),
      as::number("threads_per_sm", r.threads_per_sm), as::number("blocks_per_sm", r.blocks_per_sm),
      as::number("registers_per_sm", r.registers_per_sm), as::number("shared_bytes_per_sm", r.shared_bytes_per_sm),
      as::number("driver_version", r.driver_version), as::number("cupti_version", r.cupti_version),
      as::maybe("pci_address", r.pci_address));
  }
};

enum class value_type : std::uint8_t { integer = 0, real = 1, text = 2 };

// The metric that a `cpu_timed_scope` adds. It is never summed into parents.
inline constexpr std::string_view cpu_time_metric = "cpu_time (ns)";

// The state of launches that a kernel's `launch_metadata` makes. Proton's viewer hides it and all below it.
inline constexpr std::string_view launch_metadata_state = "__proton_launch_metadata";

// In Proton's outputs, it parts the path of a graph's replay from that of its capture.
inline constexpr std::string_view captured_state = "<captured_at>";

// Belongs to the occurrence of scope `path` that began at `scope_start`.
struct metric {
  static constexpr u64 kind = 5;
  static constexpr std::string_view exported_as = "metrics";
  u64 path = 0, scope_start = 0, name = 0;
  value_type type = value_type::integer;
  u64 value = 0;          // an int64's or a double's bits, or a name id
  std::string_view text;  // in place of a name, where the id is 0
  static void columns(auto& r, auto&& f) {
    f(as::path("scope", r.path), as::time("scope_start_ns", delta{r.scope_start}), as::name("name", r.name),
      as::number("type", r.type), as::number("value", r.value), as::text("text", r.text));
  }
};

// A scope that was still open when a chunk was written, so that a killed process still shows it.
struct open_scope {
  static constexpr u64 kind = 6;
  u64 thread = 0, path = 0, start = 0;
  static void columns(auto& r, auto&& f) {
    f(as::number("thread", r.thread), as::path("path", r.path), as::time("start_ns", delta{r.start}));
  }
};

struct scope {
  static constexpr u64 kind = 7;
  static constexpr std::string_view exported_as = "scopes";
  static constexpr u64 announced = 1;   // flag: closes an `open_scope` with the same thread, path and start
  static constexpr u64 unfinished = 2;  // flag: the session ended first
  static constexpr u64 floating = 4;    // flag: need not nest with the other scopes of its thread
  static constexpr u64 may_leak = 8;    // flag: an NVTX range that the program need not have meant to leave open
  static constexpr u64 instant = 16;    // flag: an NVTX mark
  u64 thread = 0, path = 0, start = 0, duration = 0, flags = 0;
  static void columns(auto& r, auto&& f) {
    f(as::number("thread", r.thread), as::path("path", r.path), as::time("start_ns", delta{r.start}),
      as::number("duration_ns", r.duration), as::number("flags", r.flags));
  }
};

enum class operation : std::uint8_t { kernel = 0, copy = 1, memset = 2, graph = 3 };

// The host's request for GPU work. It is written at once, without waiting for the GPU.
struct launch {
  static constexpr u64 kind = 8;
  static constexpr std::string_view exported_as = "launches";
  // Flag: takes back the thread's previous launch, which failed or was only captured into a graph.
  static constexpr u64 withdrawn = 1;
  u64 id = 0, thread = 0, path = 0, time = 0, name = 0;
  format::operation operation = operation::kernel;
  u64 flags = 0, call = 0;
  u64 stream = 0;  // of a kernel or graph: stands for the handle that it was given
  u64 site = 0;
  [[nodiscard]] std::int64_t change() const { return (flags & withdrawn) != 0 ? -1 : 1; }  // to a count of launches
  [[nodiscard]] bool is_in_default_stream() const { return stream == 1 || stream % 4 == 3; }
  static void columns(auto& r, auto&& f) {
    f(as::number("launch", delta{r.id}), as::number("thread", r.thread), as::path("scope", r.path),
      as::time("time_ns", delta{r.time}), as::symbol("name", r.name), as::number("operation", r.operation),
      as::number("flags", r.flags), as::number("call", r.call), as::number("stream", r.stream),
      as::path("site", r.site));
  }
};

// What kernels, copies and memsets have in common.
struct gpu_work {
  u64 launch = 0;  // 0: no launch was recorded for it
  u64 path = 0, start = 0, duration = 0, device = 0, stream = 0;
  u64 graph = 0;             // 0: not part of a graph replay
  u64 site = 0, inputs = 0;  // of the innermost `operator_call` at its launch, or at its capture into a graph
};

struct kernel : gpu_work {
  static constexpr u64 kind = 9;
  u64 name = 0;
  u64 launch_name = 0;  // `name` of its own launch record; 0 if it has none
  u64 grid_x = 0, grid_y = 0, grid_z = 0, block_x = 0, block_y = 0, block_z = 0;
  u64 registers = 0, static_shared_bytes = 0, dynamic_shared_bytes = 0, local_bytes = 0;
  // If the graph's capture was recorded: the path of the replay, and that of the capture plus one.
  u64 replayed_at = 0, captured_at = 0;
  u64 call = 0;
  u64 grid_id = 0;          // only while probes are awake
  u64 multiprocessors = 0;  // of its context, if that has only a part of the device's
  static void columns(auto& r, auto&& f) {
    f(as::maybe("launch", delta{r.launch}), as::path("scope", r.path), as::time("start_ns", delta{r.start}),
      as::number("duration_ns", r.duration), as::number("device", r.device), as::number("stream", r.stream),
      as::maybe("graph", r.graph), as::symbol("name", r.name), as::symbol("launch_name", r.launch_name),
      as::number("grid_x", r.grid_x), as::number("grid_y", r.grid_y), as::number("grid_z", r.grid_z),
      as::number("block_x", r.block_x), as::number("block_y", r.block_y), as::number("block_z", r.block_z),
      as::number("registers", r.registers), as::number("static_shared_bytes", r.static_shared_bytes),
      as::number("dynamic_shared_bytes", r.dynamic_shared_bytes), as::number("local_bytes", r.local_bytes),
      as::path("replayed_at", r.replayed_at), as::number("captured_at", r.captured_at), as::number("call", r.call),
      as::number("grid_id", delta{r.grid_id}), as::number("multiprocessors", r.multiprocessors),
      as::path("site", r.site), as::name("inputs", r.inputs));
  }
};

enum class memory : std::uint8_t {
  unknown = 0,
  pageable = 1,
  pinned = 2,
  device = 3,
  array = 4,
  managed = 5,
  peer = 6
};

struct transfer : gpu_work {
  static constexpr u64 kind = 10;
  static constexpr std::string_view exported_as = "transfers";
  static constexpr u64 blocking = 1;  // flag: it was not asked for with an asynchronous call
  format::operation operation = operation::copy;
  memory source = memory::unknown, destination = memory::unknown;
  u64 bytes = 0, flags = 0;
  static void columns(auto& r, auto&& f) {
    f(as::number("launch", delta{r.launch}), as::path("scope", r.path), as::time("start_ns", delta{r.start}),
      as::number("duration_ns", r.duration), as::number("device", r.device), as::number("stream", r.stream),
      as::number("graph", r.graph), as::number("operation", r.operation), as::number("source", r.source),
      as::number("destination", r.destination), as::number("bytes", r.bytes), as::number("flags", r.flags),
      as::path("site", r.site), as::name("inputs", r.inputs));
  }
};

// A stretch for which the session was deactivated.
struct pause {
  static constexpr u64 kind = 11;
  static constexpr std::string_view exported_as = "pauses";
  u64 start = 0, duration = 0;
  static void columns(auto& r, auto&& f) {
    f(as::time("start_ns", delta{r.start}), as::number("duration_ns", r.duration));
  }
};

struct loss {
  static constexpr u64 kind = 12;
  static constexpr std::string_view exported_as = "losses";
  std::string_view what;
  u64 count = 0;
  static void columns(auto& r, auto&& f) { f(as::text("what", r.what), as::number("count", r.count)); }
};

struct note {
  static constexpr u64 kind = 13;
  static constexpr std::string_view exported_as = "notes";
  static constexpr bool is_lasting = true;
  static constexpr u64 gap = 1;  // flag: something happened that the recording does not hold
  static constexpr std::string_view host_only = "Only host scopes are recorded.";  // ends one about having no GPU
  std::string_view text;
  u64 flags = 0;
  static void columns(auto& r, auto&& f) { f(as::text("text", r.text), as::number("flags", r.flags)); }
};

// Every chunk closes with one: the recording covers the host up to `time`.
struct checkpoint {
  static constexpr u64 kind = 14;
  static constexpr u64 last = 1;            // flag: the session was finalized
  static constexpr u64 idle = 2;            // flag: nothing has been recorded so far
  static constexpr u64 failed = 4;          // flag: the program then ended with an error
  static constexpr u64 begins_segment = 8;  // flag: this chunk and those after it define all the names that they use
  u64 time = 0, flags = 0;
  static void columns(auto& r, auto&& f) { f(as::time("time_ns", r.time), as::number("flags", r.flags)); }
};

// One measurement of `kernlight.metrics` or of an integration.
struct measurement {
  static constexpr u64 kind = 15;
  static constexpr std::string_view exported_as = "samples";
  u64 time = 0, source = 0, name = 0;
  u64 metadata = 0;       // a name whose text is a JSON object: what was known of the source at the time
  u64 value = 0;          // a double's bits
  std::string_view text;  // the metadata, where its id is 0
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::name("source", r.source), as::name("name", r.name),
      as::name("metadata", r.metadata), as::real("value", r.value), as::text("text", r.text));
  }
};

// Launches of which another tool kept only the sum.
struct kernel_total {
  static constexpr u64 kind = 24;
  static constexpr std::string_view exported_as = "totals";
  u64 path = 0, name = 0, device = 0, count = 0, duration = 0;
  static void columns(auto& r, auto&& f) {
    f(as::path("scope", r.path), as::symbol("name", r.name), as::number("device", r.device),
      as::number("count", r.count), as::number("duration_ns", r.duration));
  }
};

// The oldest data was discarded to keep the file under its cap, so some work lacks its launch.
struct trim {
  static constexpr u64 kind = 25;
  u64 bytes = 0;
  static void columns(auto& r, auto&& f) { f(as::number("bytes", r.bytes)); }
};

// In the order of their tables within a chunk: what a record refers to comes before it.
using all_records =
    std::tuple<process, trim, name, thread, device, compilation, artifact, content, trial, call, measurement, metric,
               open_scope, scope, step_mark, operator_call, host_wait, paced_step, overhead, memory_reading, allocation,
               launch, kernel, kernel_total, transfer, open_collective, collective, gpu_clock, track_part, stall,
               counter_sample, device_reading, pause, loss, note, checkpoint>;

}  // namespace kernlight::format
