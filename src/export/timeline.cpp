#include "export/timeline.hpp"

#include <fmt/format.h>

#include <bit>
#include <set>

#include "export/memory_levels.hpp"
#include "export/nesting.hpp"
#include "stream/tracks.hpp"

namespace kernlight::exporters {
namespace {

using format::value;
using form = timeline_event::form;

// What the files of one export share.
struct shared_ids {
  std::set<u64> pids;
  u64 last_flow = 0;
};

class timeline_pass {
 public:
  timeline_pass(stream::context& in, timeline_writer& out, shared_ids& shared, u64 offset)
      : in_(in), out_(out), shared_(shared), first_flow_(shared.last_flow), offset_(offset) {}

  void operator()(const format::process& process) {
    pid_ = unused_pid(process.pid);
    const std::string rank = in_.facts.process.rank() ? in_.facts.label() + ": " : "";
    out_.name_process(pid_, rank + std::string(process.command));
  }
  void operator()(const format::thread& thread) { out_.name_thread(pid_, thread.id, thread.name); }

  void operator()(const format::metric& metric) {
    format::add_metric(metrics_[{metric.path, metric.scope_start}], in_.names[metric.name].text, in_.value_of(metric));
  }
  void operator()(const format::measurement& sample) {
    add({form::counter,
         "metric",
         in_.names[sample.source].text,
         pid_,
         0,
         sample.time,
         0,
         {{in_.names[sample.name].text, std::bit_cast<double>(sample.value)}}});
  }
  void operator()(const format::compilation& made) {
    const u64 duration = std::min(made.duration, made.time);
    add({duration == 0 ? form::instant : form::span,
         "compilation",
         in_.names[made.name].text,
         pid_,
         made.thread,
         made.time - duration,
         duration,
         {{"backend", in_.names[made.backend].text},
          {"variant", in_.names[made.variant].text},
          {"hash", in_.names[made.hash].text},
          {"cache hit", (made.flags & format::compilation::cache_hit) != 0}}});
  }
  void operator()(const format::call& call) {
    if (call.id == 1) described_.clear();
    described_.push_back(format::describe_members(in_.calls[call.id]->arguments()));
  }
  void operator()(const format::scope& scope) {
    value::map arguments;
    if ((scope.flags & format::scope::unfinished) != 0) arguments.emplace_back("(unfinished)", true);
    if (const auto metrics = metrics_.extract({scope.path, scope.start}); !metrics.empty()) {
      for (const auto& each : metrics.mapped())
        std::visit([&](const auto& held) { arguments.emplace_back(each.first, held); }, each.second);
    }
    const bool is_mark = (scope.flags & format::scope::instant) != 0;
    add({is_mark                                        ? form::instant
         : (scope.flags & format::scope::floating) == 0 ? form::span
                                                        : form::floating_span,
         is_mark ? "mark" : "scope", in_.names[scope.path].text, pid_, scope.thread, scope.start, scope.duration,
         std::move(arguments)});
  }

  // Another tool's trace has its operators as scopes already, and is exported without waits.
  void operator()(const format::operator_call& call) {
    if (in_.file.is_foreign) return;
    const stream::site& at = in_.sites[call.site];
    value::map arguments = describe(at);
    if (call.inputs != 0) arguments.emplace_back("inputs", in_.names[call.inputs].text);
    const bool nests = operators_of(call.thread).takes(call.start, call.start + call.duration);
    add({nests ? form::span : form::floating_span, "kernlight_operator", at.text, pid_, call.thread + operators_offset,
         call.start, call.duration, std::move(arguments)});
  }
  void operator()(const format::host_wait& wait) {
    if (in_.file.is_foreign) return;
    constexpr std::array causes = {"synchronization", "garbage collection", "compilation", "allocation"};
    const auto cause = static_cast<std::size_t>(wait.cause);
    value::map arguments = describe(in_.sites[wait.site]);
    arguments.emplace_back("what", in_.names[wait.name].text);
    operators_of(wait.thread);
    add({form::floating_span, "kernlight_wait", cause < causes.size() ? causes[cause] : "wait", pid_,
         wait.thread + operators_offset, wait.start, wait.duration, std::move(arguments)});
  }

  void operator()(const format::allocation& row) {
    const auto changes = memory_.changed_by(row);
    if (!in_.file.window.has(row.time)) return;
    for (const auto& [which, bytes] : changes)
      add({form::counter,
           "memory",
           fmt::format("GPU {} memory, {}", row.device, which),
           pid_,
           0,
           row.time,
           0,
           {{"bytes", bytes}}});
    if (row.action != format::memory_action::fail || is_segment(row.from)) return;
    value::map arguments = describe(in_.sites[row.site]);
    arguments.insert(arguments.end(), {{"device", row.device}, {"bytes", row.bytes}});
    add({form::instant, "memory", "out of memory", pid_, in_.facts.process.pid, row.time, 0, std::move(arguments)});
  }

  void operator()(const format::device_reading& reading) {
    add_level(reading.device, "clock", reading.time, "MHz", stats::ratio(reading.clock_khz, 1000));
    add_level(reading.device, "power", reading.time, "W", stats::ratio(reading.power_mw, 1000));
  }

  // A thread's launch is held back until its next one shows that it was not withdrawn.
  void operator()(const format::launch& launch) {
    auto held = held_launches_.extract(launch.thread);
    if ((launch.flags & format::launch::withdrawn) != 0) return;
    if (!held.empty()) add_launch(held.mapped());
    held_launches_[launch.thread] = launch;
  }
  void operator()(const format::kernel& kernel) {
    value::map details = {{"grid", value::list{kernel.grid_x, kernel.grid_y, kernel.grid_z}},
                          {"block", value::list{kernel.block_x, kernel.block_y, kernel.block_z}},
                          {"registers per thread", kernel.registers},
                          {"shared memory", kernel.static_shared_bytes + kernel.dynamic_shared_bytes},
                          {"local memory per thread", kernel.local_bytes}};
    if (const stream::call_pointer& call = in_.calls[kernel.call]; call && kernel.call <= described_.size()) {
      details.emplace_back("compilation", call->hash);
      if (call->is_trial()) details.emplace_back("autotuning trial", true);
      if (!call->encoded_arguments.empty()) details.emplace_back("arguments", described_[kernel.call - 1]);
      details.insert(details.end(), call->metrics.members().begin(), call->metrics.members().end());
    }
    add_work(kernel, "kernel", in_.symbol_of(kernel.name).name, std::move(details));
  }
  void operator()(const format::transfer& transfer) {
    add_work(transfer, transfer.operation == format::operation::memset ? "gpu_memset" : "gpu_memcpy",
             stream::transfer_name(transfer), {{"bytes", transfer.bytes}});
  }

  void add_track(const stream::track& track) {
    const auto [entry, is_new] = sm_pids_.try_emplace({track.device, track.sm});
    u64& pid = entry->second;
    if (is_new) {
      pid = unused_pid(first_made_up_id + shared_.pids.size());
      out_.name_process(pid, fmt::format("GPU {} SM {} (pid {})", track.device, track.sm, pid_));
    }
    const u64 thread = 1 + track.cta * 32 + track.warp;
    if (warps_.emplace(pid, thread).second)
      out_.name_thread(pid, thread, fmt::format("CTA {} warp {}", track.cta, track.warp));
    const auto add_span = [&](std::string_view category, std::string_view name, u64 start, u64 cycles,
                              value::map more) {
      more.emplace(more.begin(), "cycles", cycles);
      add({form::span, category, name, pid, thread, track.time_at(start),
           track.time_at(start + cycles) - track.time_at(start), std::move(more)});
    };
    value::map whole = {{"cta", track.cta}, {"warp", track.warp}, {"sm", track.sm}};
    if (track.launch != nullptr) whole.emplace_back("correlation", track.launch->launch);
    if (track.lost > 0) whole.emplace_back("events lost", track.lost);
    if (track.spans.empty()) whole.emplace_back("sums", sums_of(track));
    add_span("warp", track.kernel->name, 0, track.cycles, std::move(whole));
    // They are in the order of their ends.
    std::vector spans(track.spans.rbegin(), track.spans.rend());
    std::stable_sort(spans.begin(), spans.end(), [](const auto& a, const auto& b) { return a.start < b.start; });
    for (const auto& each : spans) add_span("probe", track.kernel->sites[each.site].name, each.start, each.cycles, {});
  }

  void finish() {
    for (const auto& [thread, launch] : held_launches_) add_launch(launch);
  }

 private:
  void add_level(u64 device, std::string_view what, u64 time, const char* unit, double level) {
    add({form::counter, "sensor", fmt::format("GPU {} {}", device, what), pid_, 0, time, 0, {{unit, level}}});
  }

  static value::list sums_of(const stream::track& track) {
    value::list sums;
    for (const stream::site_total& each : track.totals) {
      sums.emplace_back(
          value::map{{"site", track.kernel->sites[sums.size()].name}, {"count", each.count}, {"cycles", each.cycles}});
    }
    return sums;
  }

  static value::map describe(const stream::site& at) {
    value::map about;
    if (at.module != nullptr) about.emplace_back("module", at.module->text);
    if (at.line != nullptr) about.emplace_back("line", at.line->text);
    return about;
  }

  // Names their track, the first time.
  nesting& operators_of(u64 thread) {
    const auto [entry, is_new] = operators_.try_emplace(thread);
    if (is_new) out_.name_thread(pid_, thread + operators_offset, "operators of " + in_.thread_names[thread]);
    return entry->second;
  }

  u64 unused_pid(u64 wanted) {
    while (!shared_.pids.insert(wanted).second) ++wanted;
    return wanted;
  }

  void add(timeline_event event) {
    event.time = static_cast<u64>(std::max<std::int64_t>(0, static_cast<std::int64_t>(event.time + offset_)));
    shared_.last_flow = std::max({shared_.last_flow, event.flow_in, event.flow_out});
    out_.add(event);
  }

  void add_launch(const format::launch& launch) {
    constexpr std::array names = {"launch kernel", "launch copy", "launch memset", "launch graph"};
    const auto operation = static_cast<std::size_t>(launch.operation);
    value::map arguments = {{"correlation", launch.id}};
    if (launch.name != 0) arguments.emplace_back("kernel", in_.symbol_of(launch.name).name);
    add({form::span, "launch", operation < names.size() ? names[operation] : "launch", pid_, launch.thread, launch.time,
         0, std::move(arguments), first_flow_ + launch.id});
  }

  void add_work(const format::gpu_work& work, std::string_view category, std::string_view name, value::map details) {
    const auto [entry, is_new] = streams_.try_emplace({work.device, work.stream}, first_made_up_id + streams_.size());
    if (is_new) out_.name_thread(pid_, entry->second, fmt::format("GPU {} stream {}", work.device, work.stream));
    value::list path;
    for (u64 step = work.path; step != 0; step = in_.names[step].parent) path.emplace_back(in_.names[step].text);
    std::reverse(path.begin(), path.end());
    value::map arguments = {{"scope", std::move(path)}, {"device", work.device}, {"stream", work.stream}};
    if (work.launch != 0) arguments.emplace_back("correlation", work.launch);
    if (work.graph != 0) arguments.emplace_back("graph", work.graph);
    const stream::site& at = in_.sites[work.site];
    if (at.op != nullptr) arguments.emplace_back("operator", at.op->text);
    std::ranges::move(describe(at), std::back_inserter(arguments));
    std::ranges::move(details, std::back_inserter(arguments));
    add({form::span, category, name, pid_, entry->second, work.start, work.duration, std::move(arguments), 0,
         work.launch == 0 ? 0 : first_flow_ + work.launch});
  }

  stream::context& in_;
  timeline_writer& out_;
  shared_ids& shared_;
  u64 first_flow_, offset_, pid_ = 0;
  std::vector<std::string> described_;  // the arguments of each
  std::map<std::pair<u64, u64>, u64> streams_, sm_pids_;
  std::set<std::pair<u64, u64>> warps_;
  std::map<std::pair<u64, u64>, format::metric_map> metrics_;
  std::map<u64, nesting> operators_;
  memory_levels memory_;
  std::map<u64, format::launch> held_launches_;
};

}  // namespace

void write_timeline(job& given, timeline_writer& out) {
  shared_ids shared;
  for_each_recording(given.all.inputs, given.progress, [&](stream::context& in, const auto& progress) {
    timeline_pass pass(in, out, shared, given.all.of<topics::ranks>().offsets[&in.file - given.all.inputs.data()]);
    in.read(pass, progress);
    pass.finish();
    for_each_track(in.file, "", [&](const stream::track& track) {
      if (track.summed == 0) pass.add_track(track);
    });
  });
  for (const stream::file_facts& file : given.all.files) {
    if (file.has_only_totals)
      given.notices.push_back({text::notice::warning, file.path, "it has only totals, which a timeline cannot show"});
  }
}

}  // namespace kernlight::exporters
