#include "import/foreign_trace.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "import/sort_runs.hpp"
#include "import/torch_sites.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

class trace_writer {
 public:
  using span = foreign_trace::span;
  using call = foreign_trace::call;
  using time = foreign_trace::time;
  using u32 = foreign_trace::u32;

  trace_writer(foreign_trace& from, builder& out) : from_(from), out_(out), threads_(from.threads.size()) {}

  void run(u32 process, bool is_alone) {
    describe(process, is_alone);
    write_steps();
    write_spans();
    write_work();
  }

 private:
  static constexpr u32 none = foreign_trace::none;

  struct open_span {
    time end;
    u32 path;
  };
  struct thread_state {
    std::vector<open_span> open;
    u64 id = 0;
    bool is_introduced = false;
    bool leads = false, follows = false;  // it runs a loop, or the backward pass of another thread's
  };

  void describe(u32 process, bool is_alone) {
    time first = INT64_MAX;
    trace_events::for_each_list([&](auto list) {
      for (const auto& each : from_.*list) first = std::min(first, each.start);
    });
    if (first == INT64_MAX) first = 0;
    shift_ = first > 1 ? 0 : 2 - static_cast<u64>(first);
    const foreign_trace::process its = process != none ? from_.processes[process] : foreign_trace::process();
    format::process made = from_.common;
    made.pid = text::whole_number(its.id).value_or(0);
    made.start = time_of(first);
    made.unix_start += static_cast<u64>(made.unix_start == 0 ? std::max<time>(first, 0) : first);
    if (!is_alone || made.rank_plus_one == 0) made.rank_plus_one = its.rank_plus_one, made.ranks = its.ranks;
    const std::string command = is_alone || process == none ? from_.writer
                                                            : fmt::format("{}, process {}", from_.writer,
                                                                          text::trimmed(its.id + " " + its.name));
    made.host = from_.host, made.writer = from_.writer, made.command = command;
    out_.add(made);
    for (foreign_trace::device each : from_.devices) {
      each.properties.name = each.name;
      if ((each.process == none || each.process == process) && each.properties.id < format::max_devices)
        out_.add(each.properties);
    }
    for (const foreign_trace::process& each : from_.processes) {
      if (each.device && from_.devices.empty()) out_.add(format::device{*each.device % format::max_devices});
    }

    std::unordered_set<u64> taken;
    for (u32 at = 0; at < threads_.size(); ++at) {
      const foreign_trace::thread& each = from_.threads[at];
      if (each.process == process && each.id == its.id) main_thread_ = at;
      threads_[at].follows = each.name.find("pt_autograd") != std::string::npos;
      u64& id = threads_[at].id = text::whole_number(each.id).value_or(at);
      while (!taken.insert(id).second) id += threads_.size();
    }
  }

  [[nodiscard]] u64 time_of(time given) const { return static_cast<u64>(given) + shift_; }

  u64 thread_id(u32 thread) {
    thread_state& its = threads_[thread];
    if (!std::exchange(its.is_introduced, true)) out_.add(format::thread{its.id, from_.threads[thread].name});
    return its.id;
  }

  u32 path_below(u32 parent, const foreign_trace::kind& kind) {
    const auto [entry, is_new] = paths_.try_emplace(u64{parent} << 32 | kind.step);
    if (is_new) entry->second = static_cast<u32>(out_.name(kind.name, parent, format::name_role::scope));
    return entry->second;
  }

  u32 innermost(std::size_t thread, time start, time end) {
    std::vector<open_span>& open = threads_[thread].open;
    while (!open.empty() && (open.back().end < start || (open.back().end == start && end > start))) open.pop_back();
    return open.empty() ? 0 : open.back().path;
  }

  // As in our own recordings, PyTorch's backward pass falls under the scope that waits for it.
  u32 scope_around(u32 thread, time start, time end) {
    const u32 own = innermost(thread, start, end);
    if (own != 0) return own;
    if (!threads_[thread].follows)
      return end < backward_.end && from_.threads[thread].name.empty() ? backward_.path : 0;
    for (const u32 waiting : {stepping_thread_, forward_thread_, main_thread_}) {
      if (const u32 path = waiting != none ? innermost(waiting, start, end) : 0) return path;
    }
    return 0;
  }

  void note_forward_work(u32 thread) {
    if (!threads_[thread].follows) threads_[thread].leads = true, forward_thread_ = thread;
  }

  void open_scope(const span& each) {
    const foreign_trace::kind& kind = from_.kinds[each.kind];
    thread_state& its = threads_[kind.thread];
    const time end = each.start + each.duration;
    if (kind.meaning.is_profiler_step) its.leads = true, stepping_thread_ = kind.thread;
    if (kind.meaning.role == format::name_role::op && each.number != none) note_forward_work(kind.thread);
    if (kind.meaning.role == format::name_role::backward && !its.leads) its.follows = true;
    u64 flags = kind.is_mark ? format::scope::instant : 0;
    for (; from_.ranges_may_cross && !its.open.empty() && its.open.back().end < end; its.open.pop_back()) {
      if (its.open.back().end > each.start) flags |= format::scope::floating;
    }
    const u32 path = path_below(scope_around(kind.thread, each.start, end), kind);
    if (!kind.is_mark) its.open.push_back({end, path});
    if (from_.ranges_may_cross && kind.thread == main_thread_ && text::has_any(kind.name, "backward Backward"))
      backward_ = {end, path};
    write_scope(each, path, flags);
  }

  void write_steps() {
    std::ranges::stable_sort(from_.steps, {}, [](const span& each) { return each.start + each.duration; });
    for (const span& each : from_.steps) {
      out_.add(format::step_mark{time_of(each.start + each.duration), out_.name(from_.kinds[each.kind].name),
                                 static_cast<u64>(each.duration)});
    }
  }

  void write_scope(const span& each, u32 path, u64 flags) {
    const u64 thread = thread_id(from_.kinds[each.kind].thread);
    out_.add(format::scope{thread, path, time_of(each.start), static_cast<u64>(each.duration), flags});
    out_.covers(time_of(each.start + each.duration));
  }

  void write_allocations_before(time limit, torch_sites& sites) {
    for (auto& all = from_.allocations; !all.empty() && all.front().start < limit; all.pop_front()) {
      const foreign_trace::allocation& each = all.front();
      call asking{each.start, 0, each.thread};
      sites.place(asking);
      out_.add(format::allocation{time_of(each.start),
                                  each.device,
                                  each.action,
                                  each.from,
                                  each.address,
                                  each.bytes,
                                  asking.site,
                                  0,
                                  {},
                                  0,
                                  each.allocated,
                                  each.reserved});
      out_.covers(time_of(each.start));
    }
  }

  void write_spans() {
    const auto earlier = [](const span& a, const span& b) {
      return std::tie(a.start, b.duration) < std::tie(b.start, a.duration);
    };
    sort_runs(from_.spans, earlier);
    sort_runs(from_.calls, [](const call& a, const call& b) { return a.start < b.start; });
    sort_runs(from_.allocations, [](const auto& a, const auto& b) { return a.start < b.start; });
    torch_sites sites(from_, out_, shift_);
    auto next = from_.calls.begin();
    const auto place_calls_before = [&](time limit) {
      for (; next != from_.calls.end() && next->start < limit; ++next) {
        write_allocations_before(next->start, sites);
        if (next->launches != 0) note_forward_work(next->thread);
        next->path = scope_around(next->thread, next->start, next->start);
        sites.place(*next);
      }
      write_allocations_before(limit, sites);
    };
    for (; !from_.spans.empty(); from_.spans.pop_front()) {
      const span& each = from_.spans.front();
      place_calls_before(each.start);
      const foreign_trace::kind& kind = from_.kinds[each.kind];
      if (kind.meaning.role != format::name_role::text || kind.meaning.wait) sites.add(each, thread_id(kind.thread));
      if (kind.is_scope) open_scope(each);
    }
    place_calls_before(INT64_MAX);
    sites.finish();
    for (const span& each : from_.floating)
      write_scope(each, path_below(0, from_.kinds[each.kind]), format::scope::floating);
  }

  void write_collectives(const foreign_trace::work& given, const format::gpu_work& work, const call* launch) {
    const auto write = [&](const format::collective_call& asked, u64 others) {
      format::collective row{asked, work.launch, work.start, work.duration, work.device, others};
      row.id = ++collectives_, row.path = work.path, row.site = work.site;
      row.time = launch != nullptr ? time_of(launch->start) : work.start;
      if (launch != nullptr) row.thread = thread_id(launch->thread);
      out_.add(row);
    };
    const auto [first, last] = from_.asked.equal_range(given.key());
    const auto count = static_cast<u64>(std::distance(first, last));
    for (auto each = first; each != last; ++each) write(each->second, count - 1);

    std::optional<format::collective_call> own = from_.shapes[given.shape].collective;
    if (!own) return;
    const bool is_message = own->peer_plus_one != 0;
    if (const auto known = from_.sequences.find(given.key());
        known != from_.sequences.end() && !is_message && work.graph == 0) {
      own->sequence = known->second;
    } else {
      own->sequence = ++counts_[{own->group, own->first_rank_plus_one, own->peer_plus_one, is_message ? own->name : 0}];
      own->flags |= format::collective::counted;
    }
    write(*own, 0);
  }

  // Those that were still queued when the trace ended are not missing.
  void note_missing_kernels(const std::vector<bool>& has_work) {
    time last_answered = INT64_MIN, last_end = INT64_MIN;
    for (std::size_t at = 0; at < has_work.size(); ++at) {
      if (has_work[at]) last_answered = std::max(last_answered, from_.calls[at].start);
    }
    for (const foreign_trace::work& each : from_.works) {
      if (from_.shapes[each.shape].kernel) last_end = std::max(last_end, each.start + each.duration);
    }
    u64 launches = 0, missing = 0;
    for (std::size_t at = 0; at < has_work.size(); ++at) {
      const call& each = from_.calls[at];
      if (each.launches == 0) continue;
      ++launches, missing += !has_work[at] && (each.start < last_answered || each.start > last_end) ? 1 : 0;
    }
    if (2 * missing <= launches) return;
    out_.add(
        format::note{fmt::format("{} of its {} launches have no GPU work. The profiler could not trace the GPU, as "
                                 "when another one is attached or its CUPTI does not fit the driver",
                                 missing, launches),
                     format::note::gap});
  }

  void write_work() {
    auto& calls = from_.calls;
    sort_runs(calls, [](const call& a, const call& b) { return a.correlation < b.correlation; });
    sort_runs(from_.works, [](const auto& a, const auto& b) { return a.start < b.start; });
    std::vector<bool> is_written(calls.size());
    for (const foreign_trace::work& each : from_.works) {
      foreign_trace::shape shape = from_.shapes[each.shape];
      format::gpu_work& work = shape.kernel ? static_cast<format::gpu_work&>(*shape.kernel) : shape.transfer;
      const auto found = std::partition_point(calls.begin(), calls.end(),
                                              [&](const call& it) { return it.correlation < each.correlation; });
      const bool has_call = found != calls.end() && found->correlation == each.correlation && each.correlation != 0;
      work.path = each.path != foreign_trace::none ? each.path : has_call ? found->path : 0;
      work.start = time_of(each.start);
      work.duration = static_cast<u64>(each.duration);
      work.launch = has_call ? each.correlation : 0;
      if (const auto device = from_.processes[shape.lane].device) work.device = *device % format::max_devices;
      if (has_call && work.site == 0) work.site = found->site, work.inputs = work.graph == 0 ? found->inputs : 0;
      if (const auto at = static_cast<std::size_t>(found - calls.begin()); has_call && !is_written[at]) {
        is_written[at] = true;
        format::launch launch{work.launch, thread_id(found->thread), work.path, time_of(found->start)};
        launch.site = work.site;
        launch.operation = work.graph != 0 ? format::operation::graph
                           : shape.kernel  ? format::operation::kernel
                                           : shape.transfer.operation;
        if (shape.kernel && work.graph == 0) launch.name = shape.kernel->launch_name = shape.kernel->name;
        out_.add(launch);
      }
      shape.kernel ? out_.add(*shape.kernel) : out_.add(shape.transfer);
      if (shape.collective || !from_.asked.empty()) write_collectives(each, work, has_call ? &*found : nullptr);
      out_.covers(work.start + work.duration);
    }
    note_missing_kernels(is_written);
  }

  foreign_trace& from_;
  builder& out_;
  u64 shift_ = 0, collectives_ = 0;
  std::map<std::array<u64, 4>, u64> counts_;
  std::vector<thread_state> threads_;
  u32 main_thread_ = none, stepping_thread_ = none, forward_thread_ = none;
  open_span backward_{INT64_MIN,
                      0};  // the latest range of that name, since nsys may miss the name of autograd's thread
  std::unordered_map<u64, u32> paths_;
};

}  // namespace

void write_process(foreign_trace& trace, foreign_trace::u32 process, bool is_alone, builder& out) {
  trace_writer(trace, out).run(process, is_alone);
}

}  // namespace kernlight::importers
