// The SQLite export of Nsight Systems, and its reports by way of `nsys export`.
#include <fmt/ranges.h>

#include "import/database.hpp"
#include "import/importers.hpp"
#include "import/nvtx_ranges.hpp"
#include "import/temporary.hpp"
#include "subprocess/spawn.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

class nsys_import {
 public:
  nsys_import(database& from, builder& out) : from_(from), out_(out), events_(out), ranges_(events_, out) {}

  // False if it is some other database.
  bool run() {
    if (!from_.read("StringIds", "id value", [&](const row& it) { strings_[it[0]] = it.text(1); }) &&
        from_.fault.empty())
      return false;
    trace_.writer = "Nsight Systems", trace_.ranges_may_cross = trace_.has_mixed_processes = true;
    read_calls();
    read_kernels();
    read_graphs();
    read_transfers();
    read_allocations();
    read_ranges();
    read_devices();
    read_names();
    read_session();
    ranges_.finish();
    if (!from_.fault.empty()) {
      out_.add(
          format::note{fmt::format("some of its tables cannot be read to their ends: {}. Export it again", from_.fault),
                       format::note::gap});
    }
    events_.write(timeless_);
    return true;
  }

 private:
  using row = database::row;
  using u32 = foreign_trace::u32;

  [[nodiscard]] std::string_view string_of(const row& it, int column) const {
    const auto found = it.maybe(column) ? strings_.find(it[column]) : strings_.end();
    return found != strings_.end() ? std::string_view(found->second) : std::string_view();
  }

  // An id has 24 bits for the thread, and above those 24 for the process.
  static u64 pid_in(u64 id) { return id >> 24 & 0xffffff; }
  u32 process_of(u64 id) { return events_.process_of(std::to_string(pid_in(id))); }
  u32 thread_of(u64 id) {
    const auto [known, is_new] = threads_.try_emplace(id);
    if (is_new) known->second = events_.thread_of(std::to_string(pid_in(id)), std::to_string(id & 0xffffff));
    return known->second;
  }

  // From the first two columns.
  std::optional<foreign_trace::stretch> time_of(const row& it, std::optional<std::int64_t> end) {
    constexpr std::int64_t most = std::int64_t{1} << 61;
    const auto start = it.maybe(0);
    if (!start || !end || *end < *start || *start < -most || *end > most) return ++timeless_, std::nullopt;
    last_time_ = std::max(last_time_, *start);
    return foreign_trace::stretch{*start, *end};
  }

  static format::memory memory_of(const row& it, int column) {
    using enum format::memory;
    constexpr std::array kinds = {pageable, pinned, device, array, managed, device, managed};
    return it.maybe(column) && it[column] < kinds.size() ? kinds.at(it[column]) : unknown;
  }

  void read_calls() {
    const torch_arguments none;
    from_.read(
        "CUPTI_ACTIVITY_KIND_RUNTIME", "start end globalTid correlationId nameId returnValue", [&](const row& it) {
          const auto when = time_of(it, it.maybe(1));
          const std::string_view whole = string_of(it, 4), name = whole.substr(0, whole.rfind("_v"));
          if (!when || (it[5] != 0 && effect_of_call(name) == call_effect::launch)) return;
          events_.add({"cuda_runtime", name, when->start, when->end - when->start, thread_of(it[2]), it[3], none},
                      trace_collector::source::call);
        });
  }

  // `make_shape` gets the row, in which `more` columns follow those that all work has.
  void read_work(std::string_view table, const std::string& more, const auto& make_shape) {
    const auto columns = first_own + 1 + static_cast<int>(std::ranges::count(more, ' '));
    std::vector<u64> identity;
    from_.read(
        table, "start end correlationId globalPid graphNodeId graphId deviceId streamId " + more, [&](const row& it) {
          const auto when = time_of(it, it.maybe(1));
          if (!when) return;
          const u64 graph = it[5] != 0 ? it[5] : it[4] != 0 ? std::max<u64>(it[4] >> 32, 1) : 0;
          identity = {format::hash(table), graph};
          for (int column = 6; column < columns; ++column) identity.push_back(it.maybe(column) ? it[column] + 1 : 0);
          events_.add(
              {when->start, when->end - when->start, it[2], 0, foreign_trace::none}, process_of(it[3]),
              format::hash({reinterpret_cast<const char*>(identity.data()), identity.size() * sizeof(u64)}),
              [&] { return make_shape(it, {.device = it[6] % format::max_devices, .stream = it[7], .graph = graph}); });
        });
  }

  // Its own demangler spells some names differently from other tools'.
  [[nodiscard]] std::string_view kernel_name(const row& it) const {
    constexpr std::size_t longest_demangled = 1024;
    const std::string_view mangled = string_of(it, first_own), readable = string_of(it, first_own + 1);
    return !mangled.empty() && (mangled.size() <= longest_demangled || readable.empty()) ? mangled
           : !readable.empty()                                                           ? readable
                                                                                         : string_of(it, first_own + 2);
  }

  void read_kernels() {
    read_work("CUPTI_ACTIVITY_KIND_KERNEL",
              "mangledName demangledName shortName gridX gridY gridZ blockX blockY blockZ registersPerThread "
              "staticSharedMemory dynamicSharedMemory localMemoryPerThread",
              [&](const row& it, const format::gpu_work& where) {
                const auto own = [&](int column) { return it[first_own + 3 + column]; };
                return foreign_trace::shape{format::kernel{where, out_.name(kernel_name(it)), 0, own(0), own(1), own(2),
                                                           own(3), own(4), own(5), own(6), own(7), own(8), own(9)}};
              });
  }

  void read_graphs() {
    const std::size_t before = trace_.works.size();
    read_work("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "graphExecId", [&](const row& /*it*/, const format::gpu_work& where) {
      return foreign_trace::shape{format::kernel{where, out_.name(fmt::format("CUDA graph {}", where.graph))}};
    });
    if (trace_.works.size() > before) {
      out_.add(format::note{
          "each replay of a graph counts as one kernel. For the kernels within, record with --cuda-graph-trace=node"});
    }
  }

  void read_transfers() {
    using enum format::operation;
    read_work(
        "CUPTI_ACTIVITY_KIND_MEMCPY", "bytes srcKind dstKind copyKind",
        [](const row& it, const format::gpu_work& where) {
          constexpr u64 between_peers = 10;
          const auto to = it[first_own + 3] == between_peers ? format::memory::peer : memory_of(it, first_own + 2);
          return foreign_trace::shape{std::nullopt, {where, copy, memory_of(it, first_own + 1), to, it[first_own]}};
        });
    read_work("CUPTI_ACTIVITY_KIND_MEMSET", "bytes memKind", [](const row& it, const format::gpu_work& where) {
      return foreign_trace::shape{std::nullopt, {where, memset, {}, memory_of(it, first_own + 1), it[first_own]}};
    });
  }

  void read_allocations() {
    constexpr std::array from = {format::allocator::pinned, format::allocator::device, format::allocator::device,
                                 format::allocator::managed};
    std::map<std::pair<u32, u64>, std::vector<std::size_t>> by_call;
    from_.read(
        "CUDA_GPU_MEMORY_USAGE_EVENTS",
        "start globalPid deviceId address bytes memKind memoryOperationType correlationId localMemoryPoolAddress",
        [&](const row& it) {
          const auto when = time_of(it, it.maybe(0));
          if (!when || it[5] - 1 >= from.size() || it[2] >= format::max_devices) return;
          by_call[{process_of(it[1]), it[7]}].push_back(trace_.allocations.size());
          trace_.allocations.push_back({when->start, it[3], it[4], 0, 0, thread_of(pid_in(it[1]) | it[1]),
                                        static_cast<std::uint16_t>(it[2]),
                                        it[6] == 0 ? format::memory_action::allocate : format::memory_action::release,
                                        it[8] != 0 ? format::allocator::pool : from.at(it[5] - 1)});
        });
    if (by_call.empty()) return;
    for (const foreign_trace::call& call : trace_.calls) {
      const auto made = by_call.extract({trace_.threads[call.thread].process, call.correlation});
      for (std::size_t at = 0; !made.empty() && at < made.mapped().size(); ++at)
        trace_.allocations[made.mapped()[at]].thread = call.thread;
    }
  }

  void read_ranges() {
    constexpr u64 mark = 34, pushed = 59, started = 60;
    const std::int64_t end_of_run = last_time_;
    from_.read("NVTX_EVENTS", "start end eventType globalTid text textId jsonText jsonTextId", [&](const row& it) {
      const u64 type = it.maybe(2) ? it[2] : pushed;
      if (type != mark && type != pushed && type != started) return;
      const auto start = it.maybe(0);
      const auto when =
          time_of(it, type == mark ? start : it.maybe(1).value_or(std::max(start.value_or(0), end_of_run)));
      if (!when) return;
      const auto either = [&](int column) {
        return it.text(column).empty() ? string_of(it, column + 1) : it.text(column);
      };
      ranges_.add(either(4), either(6), *when, thread_of(it[3]),
                  type == mark ? trace_collector::source::mark : trace_collector::source::scope);
    });
  }

  void read_devices() {
    std::map<u64, foreign_trace::device> gpus;
    from_.read("TARGET_INFO_GPU",
               "id name computeMajor computeMinor smCount totalMemory clockRate l2CacheSize maxWarpsPerSm "
               "maxBlocksPerSm maxRegistersPerSm maxShmemPerSm busLocation cuDevice",
               [&](const row& it) {
                 const auto part = [](std::string_view text) { return text::leading_number(text, 16).value_or(0); };
                 const std::string_view place = it.text(12), bus = text::after(place, ":");
                 gpus[it[0]] = {{it.maybe(13) ? it[13] : it[0],
                                 {},
                                 it[2],
                                 it[3],
                                 it[4],
                                 it[5],
                                 it[6] / 1000,
                                 0,
                                 0,
                                 it[7],
                                 32 * it[8],
                                 it[9],
                                 it[10],
                                 it[11],
                                 0,
                                 0,
                                 part(place) << 16 | part(bus) << 8 | part(text::after(bus, ":"))},
                                std::string(it.text(1))};
               });
    // A process numbers the GPUs that it may see.
    from_.read("TARGET_INFO_CUDA_DEVICE", "gpuId cudaId pid", [&](const row& it) {
      const auto gpu = gpus.find(it[0]);
      if (gpu == gpus.end()) return;
      foreign_trace::device& seen = trace_.devices.emplace_back(gpu->second);
      seen.properties.id = it[1], seen.process = it[2] != 0 ? process_of(it[2] << 24) : foreign_trace::none;
    });
    if (!trace_.devices.empty()) return;
    for (const auto& [id, each] : gpus) trace_.devices.push_back(each);
  }

  // These tables list the whole machine.
  void read_names() {
    from_.read("ThreadNames", "globalTid nameId", [&](const row& it) {
      if (const auto known = threads_.find(it[0]); known != threads_.end())
        trace_.threads[known->second].name = string_of(it, 1);
    });
    from_.read("PROCESSES", "globalPid name",
               [&](const row& it) { trace_.processes[process_of(it[0])].name = it.text(1); });
    from_.read("MPI_RANKS", "globalTid rank",
               [&](const row& it) { trace_.processes[process_of(it[0])].rank_plus_one = it[1] + 1; });
  }

  void read_session() {
    from_.read("TARGET_INFO_SESSION_START_TIME", "utcEpochNs",
               [&](const row& it) { trace_.common.unix_start = it[0]; });
    from_.read("ANALYSIS_DETAILS", "duration",
               [&](const row& it) { trace_.window = {0, static_cast<std::int64_t>(it[0])}; });
    from_.read("TARGET_INFO_SYSTEM_ENV", "name value", [&](const row& it) {
      if (it.text(0) == "Hostname") trace_.host = it.text(1);
    });
    std::map<std::string, u64, std::less<>> variables;
    from_.read("META_DATA_CAPTURE", "name value", [&](const row& it) {
      if (const auto number = text::whole_number(text::quoted(it.text(1)));
          number && it.text(0) == "PROCESS_0:ENVIRONMENT_VARIABLE")
        variables[std::string(text::before(it.text(1), "="))] = *number;
    });
    for (const auto& [rank, size] :
         {std::pair("SLURM_PROCID", "SLURM_NTASKS"), std::pair("PMI_RANK", "PMI_SIZE"),
          std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), std::pair("RANK", "WORLD_SIZE")}) {
      if (variables.contains(rank) && variables[size] > 1)
        trace_.common.rank_plus_one = variables[rank] + 1, trace_.common.ranks = variables[size];
    }
  }

  static constexpr int first_own = 8;

  database& from_;
  builder& out_;
  trace_collector events_;
  foreign_trace& trace_ = events_.trace;
  nvtx_ranges ranges_;
  std::unordered_map<u64, std::string> strings_;
  std::unordered_map<u64, u32> threads_;
  std::int64_t last_time_ = 0;
  u64 timeless_ = 0;
};

void import_database(database from, const std::filesystem::path& name, builder& out) {
  if (nsys_import(from, out).run()) return;
  throw not_a_trace(fmt::format(
      "{} is a SQLite database, but no export of Nsight Systems. Make one with `nsys export --type sqlite REPORT`.",
      name.string()));
}

}  // namespace

bool is_sqlite(std::string_view beginning) { return beginning.starts_with("SQLite format 3"); }

void import_nsys(json::text_stream& text, builder& out) { import_database(database(text), text.path(), out); }

bool is_nsys_report(std::string_view beginning) { return beginning.starts_with("NVIDIA Tegra Profiler Report"); }

void import_nsys_report(json::text_stream& text, builder& out) {
  const std::string name = text.path();
  std::vector<std::string> words = {"nsys", "export", "--type", "sqlite", "--include-json", "true"};
  const std::string command = fmt::format("{} {}", fmt::join(words, " "), name);
  auto folder = temporary_folder();
  const std::filesystem::path exported = *folder / "export.sqlite";
  words.insert(words.end(), {"--quiet", "true", "--output", exported, absolute(text.path())});
  const auto done = subprocess::run_quietly(words);
  if (!done) {
    throw std::runtime_error(fmt::format(
        "{} is a report of Nsight Systems, which only nsys can read, and that is not on the PATH. Run `{}` where it is "
        "installed, and give kernlight the .sqlite file.",
        name, command));
  }
  if (std::error_code ignored; !done->succeeded || !exists(exported, ignored)) {
    throw std::runtime_error(fmt::format("`{}` failed: {}. It needs an nsys as new as the one that recorded.", command,
                                         text::trimmed(done->errors + done->output)));
  }
  database opened(exported);
  folder.reset();
  import_database(std::move(opened), name, out);
}

}  // namespace kernlight::importers
