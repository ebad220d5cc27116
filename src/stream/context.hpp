// The one way to read a recording. It keeps what records refer to, and notes what the file lacks.
#pragma once

#include "format/metrics.hpp"
#include "stream/artifacts.hpp"
#include "stream/calls.hpp"
#include "stream/launch_times.hpp"
#include "stream/paths.hpp"
#include "stream/sites.hpp"
#include "stream/stream_time.hpp"
#include "stream/tuning_times.hpp"

namespace kernlight::stream {

struct device_facts {
  std::string name;
  format::device properties;  // without its name

  void fields(auto& visit) { visit(name, properties); }
};

// The counts and the warnings are whole only after a visitor that takes every kind of record.
struct file_facts {
  std::string path, host, command, writer, modes;
  format::process process;  // without its texts
  u64 job = 0, version = 0, bytes = 0, chunks = 0, duration_ns = 0, threads = 0;
  u64 scopes = 0, launches = 0, kernels = 0, transfers = 0, tracks = 0, samples = 0, dropped = 0;
  u64 steady_steps = 0;  // that were traced
  std::map<u64, device_facts> devices;
  std::vector<std::string> warnings;  // each makes the file incomplete
  std::vector<std::string> notes;
  bool has_only_totals = false, is_part = false;
  bool may_lack_kernels = false;  // by one of its warnings

  // "rank 3", or else its path, or its pid if that file has several.
  [[nodiscard]] std::string label() const;
  [[nodiscard]] bool has_counters() const { return modes.find("counters:interval") != std::string::npos; }
  [[nodiscard]] u64 on_wall_clock(u64 time) const { return time - process.start + process.unix_start; }
  void fields(auto& visit) {
    visit(path, host, command, writer, modes, process, job, version, bytes, chunks, duration_ns, threads, scopes,
          launches, kernels, transfers, tracks, samples, dropped, steady_steps, devices, warnings, notes,
          has_only_totals, may_lack_kernels);
  }
};

struct symbol {
  std::string name;    // demangled
  std::size_t number;  // the file's different names count from 0
  bool is_collective;
};

class counter_figures;

template <class Visitor, class... Records>
concept takes_any = (std::is_invocable_v<Visitor&, const Records&> || ...);

class context {
 public:
  // Throws std::runtime_error if the file cannot be read.
  explicit context(const input& given) : file(given), reader_(given.data) {}
  context(const context&) = delete;
  context& operator=(const context&) = delete;

  // Calls `visit(record)` for each record of a kind that it takes, once the members below know of that record. Scopes
  // that never ended come last, as unfinished ones. `visit` may throw `format::malformed` to give up a chunk.
  template <class Visitor>
  void read(Visitor&& visit, const progress_callback& progress = {}) {
    const auto pass = passing_to(visit);
    reader_.read(pass, [&](u64 offset) {
      if (progress) progress(static_cast<double>(offset) / static_cast<double>(reader_.size()));
    });
    if constexpr (takes_any<Visitor, format::scope>) {
      for (const auto& [thread, path, start] : std::exchange(open_scopes, {}))
        pass(format::scope{thread, path, start, end - std::min(start, end), format::scope::unfinished});
    }
    finish();
  }

  // The same for the next chunk alone, with nothing to follow. Launches and work are not counted, and have no `own_ns`
  // or `has_launch`. False if there is none.
  bool skim_chunk(auto&& visit) { return reader_.read_chunk(passing_to</*Counts=*/false>(visit)); }

  const symbol& symbol_of(u64 name) {
    const symbol* known = use(name).readable;
    return known != nullptr ? *known : find_symbol(name);
  }
  [[nodiscard]] format::metric_value value_of(const format::metric& metric) const;

  // After reading: for each name, the launches for which no GPU record came.
  std::vector<std::pair<const symbol*, u64>> untimed();
  // After reading a file with a budget: what it has cost, and for how long it was neither paused nor outside its
  // duration.
  [[nodiscard]] const format::overhead& cost() const { return cost_; }
  [[nodiscard]] u64 active_ns() const;
  [[nodiscard]] bool is_cut_or_damaged() const { return !reader_.faults().empty(); }
  // After reading: the paths of NVTX ranges that were opened, and never once closed.
  std::set<u64> leaked();

  const input& file;
  file_facts facts;
  file_names names;
  call_table calls;
  site_table sites{names};
  path_tree paths;
  path_nodes node_of{names, paths};
  artifact_store artifacts;                       // if the visitor takes their records
  std::multiset<std::array<u64, 3>> open_scopes;  // thread, path and start
  std::unordered_map<u64, std::string> thread_names;
  u64 end = 0;  // the file covers the host up to here

  // Of the kernel or transfer at hand: its share of its stream's time, and whether the file has its launch.
  u64 own_ns = 0;
  bool has_launch = false;
  // If the visitor takes launches too: when and by which thread it was launched. Otherwise, its start and none.
  u64 launched_at = 0;
  std::optional<std::uint32_t> launcher;

  // Of the launch, work, operator or wait at hand: whether it belongs to a steady step. All do in a file without those.
  // What cuDNN or XLA does while it is tuning never does.
  bool is_steady = true, is_tuning = false;
  time_range steady;
  tuning_times tuning;
  // With a budget, only the whole steps of these are steady, and `burst` is the one at hand.
  std::vector<time_range> bursts;
  std::size_t burst = 0;
  // For topics, if the recording was asked for counters.
  std::shared_ptr<const counter_figures> counters;

 private:
  struct name_use {
    const symbol* readable = nullptr;
    std::int64_t unanswered = 0;
    bool has_closed = false;
  };

  template <bool Counts = true, class Visitor>
  auto passing_to(Visitor& visit) {
    return [this, &visit]<class Record>
      requires(needs<Visitor, Record>())
    (const Record& record) {
      if constexpr (requires { time_of(record); }) {
        const u64 time = time_of(record);
        if (!file.window.has(time)) return;
        if constexpr (requires { record.site; }) is_tuning = !tuning.empty() && tuning.has(time, sites[record.site]);
        is_steady =
            steady.has(time) && (bursts.empty() || enter_burst(time)) && !(requires { record.site; } && is_tuning);
      }
      if constexpr (Counts && requires { admits(record); }) {
        if (!admits(record)) return;
      } else if constexpr ((Counts || !std::is_base_of_v<format::gpu_work, Record>) && requires { note(record); }) {
        note(record);
      }
      if constexpr (takes_any<Visitor, Record>) visit(record);
    };
  }

  bool enter_burst(u64 time);
  // By which a record is inside the window or a step. Work goes with its launch.
  [[gnu::always_inline]] u64 time_of(const format::gpu_work& work) {
    const launch_times::entry* made = launches_.find(work.launch);
    launcher = made != nullptr ? std::optional(made->thread) : std::nullopt;
    return launched_at = made != nullptr ? made->time : work.start;
  }
  [[gnu::always_inline]] u64 time_of(const format::launch& launch) {
    if (launch.change() > 0) return launches_.add(launch), launch.time;
    const launch_times::entry* made = launches_.find(launch.id);
    return made != nullptr ? made->time : launch.time;
  }
  static u64 time_of(const format::scope& scope) { return scope.start; }
  static u64 time_of(const format::open_scope& scope) { return scope.start; }
  static u64 time_of(const format::metric& metric) { return metric.scope_start; }
  static u64 time_of(const format::measurement& sample) { return sample.time; }
  static u64 time_of(const format::stall& stall) { return stall.start; }
  static u64 time_of(const format::counter_sample& sample) { return sample.start; }
  static u64 time_of(const format::device_reading& reading) { return reading.time; }
  static u64 time_of(const format::operator_call& call) { return call.start; }
  static u64 time_of(const format::host_wait& wait) { return wait.start; }
  static u64 time_of(const format::collective_call& call) { return call.time; }
  static u64 time_of(const format::paced_step& step) { return step.end; }
  static u64 time_of(const format::step_mark& mark) { return mark.time - std::min(mark.time, mark.duration); }

  // Other tables are not even decoded.
  template <class Visitor, class Record>
  static constexpr bool needs() {
    constexpr auto is = []<class... Kinds>(Kinds...) { return (std::is_same_v<Record, Kinds> || ...); };
    return takes_any<Visitor, Record> ||
           is(format::process{}, format::name{}, format::thread{}, format::device{}, format::trim{},
              format::checkpoint{}, format::overhead{}) ||
           (is(format::call{}) && takes_any<Visitor, format::launch, format::kernel>) ||
           (is(format::open_scope{}) && takes_any<Visitor, format::scope>) ||
           (is(format::kernel{}, format::transfer{}) && takes_any<Visitor, format::kernel, format::transfer>);
  }

  void note(const format::process& process);
  void note(const format::name& name);
  void note(const format::thread& thread) { thread_names[thread.id] = thread.name; }
  void note(const format::device& device);
  void note(const format::trim& trim) { discarded_bytes_ = trim.bytes, first_launch_ = ~u64{0}; }
  void note(const format::checkpoint& mark) { end = mark.time; }
  void note(const format::overhead& cost) { cost_ = cost; }
  void note(const format::loss& loss);
  void note(const format::note& note);
  void note(const format::call& call) { calls.define(call, names); }
  void note(const format::artifact& entry) { artifacts.add(names[entry.owner].text, entry); }
  void note(const format::content& piece) { artifacts.add(piece, file, reader_.last_chunk()); }
  void note(const format::open_scope& scope) { open_scopes.insert({scope.thread, scope.path, scope.start}); }
  void note(const format::scope& scope);
  void note(const format::kernel& kernel);
  void note(const format::transfer& transfer) { note_work(transfer), ++facts.transfers; }
  void note(const format::kernel_total& total) { facts.kernels += total.count, facts.has_only_totals = true; }
  void note(const format::track_part& part) {
    facts.tracks += std::max(part.tracks, part.flags & format::track_part::last);
  }
  void note(const format::stall& stall) { facts.samples += stall.count; }
  // False if it takes back a launch that a size cap has discarded.
  bool admits(const format::launch& launch);
  void note_work(const format::gpu_work& work);
  void finish();

  name_use& use(u64 id) { return id < uses_.size() ? uses_[id] : unknown_use_; }
  const symbol& find_symbol(u64 name);

  format::reader reader_;
  std::vector<name_use> uses_{1};
  name_use unknown_use_;
  std::unordered_map<std::string, symbol> symbols_;
  stream_time streams_;
  launch_times launches_;
  std::map<std::string, u64> losses_;
  std::vector<std::string> gaps_;
  std::set<u64> left_open_;
  u64 gpu_ns_ = 0, overlap_ns_ = 0, discarded_bytes_ = 0;
  format::overhead cost_;
  u64 first_launch_ = 0;  // earlier ones were discarded
};

// Calls `read(in, progress)` with a new context for each file that can be read, and the progress to give its `read`.
void for_each_recording(const std::vector<input>& files, const progress_callback& progress, auto&& read) {
  for (std::size_t at = 0; at < files.size(); ++at) {
    if (!files[at].fault.empty()) continue;
    context in(files[at]);
    read(in, progress_callback([&](double part) {
           if (progress) progress((static_cast<double>(at) + part) / static_cast<double>(files.size()));
         }));
  }
}

}  // namespace kernlight::stream
