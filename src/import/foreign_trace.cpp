#include "import/foreign_trace.hpp"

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

  trace_writer(foreign_trace& from, builder& out) : from_(from), out_(out), open_(from.threads.size()) {}

  void run() {
    write_process();
    write_spans();
    write_work();
  }

 private:
  struct open_span {
    time end;
    u32 path;
  };

  void write_process() {
    time first = INT64_MAX;
    for (const auto* some : {&from_.spans, &from_.floating}) {
      for (const span& each : *some) first = std::min(first, each.start);
    }
    for (const call& each : from_.calls) first = std::min(first, each.start);
    for (const auto& each : from_.works) first = std::min(first, each.start);
    for (const auto& each : from_.allocations) first = std::min(first, each.start);
    if (first == INT64_MAX) first = 0;
    shift_ = first > 0 ? 0 : 1 - static_cast<u64>(first);
    format::process process = from_.process;
    process.start = time_of(first);
    process.unix_start += static_cast<u64>(process.unix_start == 0 ? std::max<time>(first, 0) : first);
    process.host = from_.host;
    process.writer = from_.writer;
    process.command = from_.writer;

    std::unordered_set<u64> taken;
    for (const foreign_trace::thread& each : from_.threads) {
      if (each.process == each.id && !main_thread_) main_thread_ = ids_.size();
      u64 id = text::whole_number(each.id).value_or(ids_.size());
      while (!taken.insert(id).second) id += from_.threads.size();
      ids_.push_back(id);
    }
    const std::size_t some = !from_.calls.empty()  ? from_.calls[0].thread
                             : from_.spans.empty() ? SIZE_MAX
                                                   : from_.kinds[from_.spans[0].kind].thread;
    if (some != SIZE_MAX) {
      const std::string& pid = from_.threads[some].process;
      process.pid = text::whole_number(pid).value_or(0);
      for (std::size_t at = 0; at < ids_.size(); ++at) {
        if (from_.threads[at].process == pid && from_.threads[at].id == pid) main_thread_ = at;
      }
    }
    out_.add(process);
    introduced_.resize(ids_.size());
  }

  [[nodiscard]] u64 time_of(time given) const { return static_cast<u64>(given) + shift_; }

  u64 thread_id(u32 thread) {
    if (!introduced_[thread]) out_.add(format::thread{ids_[thread], from_.threads[thread].name});
    introduced_[thread] = true;
    return ids_[thread];
  }

  u32 path_below(u32 parent, const foreign_trace::kind& kind) {
    const auto [entry, is_new] = paths_.try_emplace(u64{parent} << 32 | kind.step);
    if (is_new) entry->second = static_cast<u32>(out_.name(kind.name, parent, format::name_role::scope));
    return entry->second;
  }

  u32 innermost(std::size_t thread, time start, time end) {
    std::vector<open_span>& open = open_[thread];
    while (!open.empty() && (open.back().end < start || (open.back().end == start && end > start))) open.pop_back();
    return open.empty() ? 0 : open.back().path;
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
                                  format::allocator::tensor,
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
        next->path = innermost(next->thread, next->start, next->start);
        sites.place(*next);
      }
      write_allocations_before(limit, sites);
    };
    for (; !from_.spans.empty(); from_.spans.pop_front()) {
      const span& each = from_.spans.front();
      place_calls_before(each.start);
      const foreign_trace::kind& kind = from_.kinds[each.kind];
      const time end = each.start + each.duration;
      if (kind.meaning.role != format::name_role::text || kind.meaning.wait) sites.add(each, thread_id(kind.thread));
      if (!kind.is_scope) continue;
      u32 parent = innermost(kind.thread, each.start, end);
      // As in our own recordings, PyTorch's backward pass falls under the scope that waits for it.
      if (parent == 0 && main_thread_ && kind.name.starts_with("autograd::engine::"))
        parent = innermost(*main_thread_, each.start, end);
      open_[kind.thread].push_back({end, path_below(parent, kind)});
      write_scope(each, open_[kind.thread].back().path, 0);
    }
    place_calls_before(INT64_MAX);
    sites.finish();
    for (const span& each : from_.floating)
      write_scope(each, path_below(0, from_.kinds[each.kind]), format::scope::floating);
  }

  void write_collective(const format::collective_call& given, const format::gpu_work& work, u64 correlation,
                        const call* launch) {
    format::collective row{given, work.launch, work.start, work.duration, work.device};
    row.id = ++collectives_, row.path = work.path, row.site = work.site;
    row.time = launch != nullptr ? time_of(launch->start) : work.start;
    if (launch != nullptr) row.thread = thread_id(launch->thread);
    const bool is_message = row.peer_plus_one != 0;
    if (const auto known = from_.sequences.find(correlation);
        known != from_.sequences.end() && !is_message && work.graph == 0) {
      row.sequence = known->second;
    } else {
      row.sequence = ++counts_[{row.group, row.first_rank_plus_one, row.peer_plus_one, is_message ? row.name : 0}];
      row.flags |= format::collective::counted;
    }
    out_.add(row);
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
      if (has_call) work.site = found->site, work.inputs = work.graph == 0 ? found->inputs : 0;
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
      if (shape.collective) write_collective(*shape.collective, work, each.correlation, has_call ? &*found : nullptr);
      out_.covers(work.start + work.duration);
    }
  }

  foreign_trace& from_;
  builder& out_;
  u64 shift_ = 0, collectives_ = 0;
  std::map<std::array<u64, 4>, u64> counts_;
  std::vector<u64> ids_;
  std::vector<bool> introduced_;
  std::optional<std::size_t> main_thread_;
  std::vector<std::vector<open_span>> open_;
  std::unordered_map<u64, u32> paths_;
};

}  // namespace

void foreign_trace::write(builder& out) { trace_writer(*this, out).run(); }

}  // namespace kernlight::importers
