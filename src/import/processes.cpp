// Each process of a merged trace numbers its launches from 1, and a GPU's events seldom say whose they are.
#include <fmt/format.h>

#include <algorithm>

#include "import/foreign_trace.hpp"

namespace kernlight::importers {
namespace {

class process_splitter {
 public:
  using u32 = foreign_trace::u32;
  static constexpr u32 none = foreign_trace::none;

  explicit process_splitter(foreign_trace& trace) : trace_(trace), part_of_(trace.processes.size(), none) {
    constexpr std::size_t most_processes = 4096;
    const auto choose = [&](u32 process) {
      if (part_of_[process] != none || chosen.size() == most_processes) return;
      part_of_[process] = static_cast<u32>(chosen.size());
      chosen.push_back(process);
    };
    for (const foreign_trace::call& each : trace.calls) choose(process_of(each));
    for (const foreign_trace::kind& each : trace.kinds) {
      if (each.meaning.role == format::name_role::op) choose(trace.threads[each.thread].process);
    }
    if (chosen.empty() && !trace.spans.empty()) choose(process_of(trace.spans[0]));
  }

  // In the order of `chosen`, and then the work that is nobody's.
  std::vector<trace_events> split() {
    index_calls();
    for (const foreign_trace::work& each : trace_.works) {
      if (const u32 process = launcher_of(each); process != none) ++votes_[trace_.shapes[each.shape].lane][process];
    }
    std::vector<trace_events> parts(chosen.size() + 1);
    trace_events::for_each_list([&](auto list) {
      for (auto& all = trace_.*list; !all.empty(); all.pop_front()) {
        const u32 process = process_of(all.front());
        const std::size_t part = process == none ? chosen.size() : part_of_[process] == none ? 0 : part_of_[process];
        (parts[part].*list).push_back(all.front());
      }
    });
    return parts;
  }

  std::vector<u32> chosen;

 private:
  struct known_call {
    u64 correlation;
    foreign_trace::time start;
    u32 process;
  };

  [[nodiscard]] u32 process_of(const auto& event) const { return trace_.threads[event.thread].process; }
  [[nodiscard]] u32 process_of(const foreign_trace::span& span) const { return process_of(trace_.kinds[span.kind]); }
  [[nodiscard]] u32 process_of(const foreign_trace::work& work) const {
    if (const u32 process = launcher_of(work); process != none) return process;
    const foreign_trace::shape& shape = trace_.shapes[work.shape];
    if (part_of_[shape.lane] != none) return shape.lane;
    if (const auto lane = votes_.find(shape.lane); lane != votes_.end() && lane->second.size() == 1)
      return lane->second.begin()->first;
    return trace_.has_mixed_processes ? none : shape.follows;
  }

  void index_calls() {
    calls_.reserve(trace_.calls.size());
    for (const foreign_trace::call& each : trace_.calls) {
      if (each.correlation != 0) calls_.push_back({each.correlation, each.start, process_of(each)});
    }
    std::ranges::sort(calls_, {}, [](const known_call& each) { return std::pair(each.correlation, each.process); });
  }

  // Among those that have a call with its number: the one that it names, the one in whose part of the file it stands,
  // or the only one that called in time.
  [[nodiscard]] u32 launcher_of(const foreign_trace::work& work) const {
    constexpr foreign_trace::time clocks_differ_ns = 1'000'000;
    constexpr std::size_t most_compared = 64;
    const foreign_trace::shape& shape = trace_.shapes[work.shape];
    const auto calls = std::ranges::equal_range(calls_, work.correlation, {}, &known_call::correlation);
    const auto has = [&](u32 process) { return std::ranges::binary_search(calls, process, {}, &known_call::process); };
    if (has(shape.lane)) return shape.lane;
    if (!trace_.has_mixed_processes && has(shape.follows)) return shape.follows;
    if (calls.size() > most_compared) return none;
    u32 only = none;
    for (const known_call& each : calls) {
      if (each.start - clocks_differ_ns > work.start) continue;
      if (only != none && only != each.process) return none;
      only = each.process;
    }
    return only;
  }

  foreign_trace& trace_;
  std::vector<u32> part_of_;
  std::vector<known_call> calls_;
  std::map<u32, std::map<u32, u64>> votes_;  // by lane, and by the process that launched into it
};

}  // namespace

void write_processes(foreign_trace& trace, builder& out) {
  process_splitter splitter(trace);
  std::vector<foreign_trace::u32>& chosen = splitter.chosen;
  if (chosen.size() < 2) return write_process(trace, chosen.empty() ? foreign_trace::none : chosen[0], true, out);
  std::vector<trace_events> parts = splitter.split();
  if (!parts.back().works.empty()) chosen.push_back(foreign_trace::none);
  // A launcher may only ask CUDA how many GPUs there are.
  const auto is_idle = [](const trace_events& it) {
    return it.works.empty() && it.spans.empty() && it.floating.empty() && it.allocations.empty() &&
           std::ranges::none_of(it.calls, [](const auto& call) { return call.launches != 0; });
  };
  for (std::size_t at = chosen.size(); at-- > 0 && chosen.size() > 1;) {
    const auto place = static_cast<std::ptrdiff_t>(at);
    if (is_idle(parts[at])) parts.erase(parts.begin() + place), chosen.erase(chosen.begin() + place);
  }
  out.share_names();
  for (std::size_t at = 0; at < chosen.size(); ++at) {
    if (at > 0) out.begin_next();
    static_cast<trace_events&>(trace) = std::move(parts[at]);
    if (chosen[at] == foreign_trace::none) {
      out.add(format::note{fmt::format("{} kernels and copies could be of several of its processes, so they have no "
                                       "scopes. Give kernlight the traces as they were before the merge",
                                       trace.works.size()),
                           format::note::gap});
    }
    write_process(trace, chosen[at], chosen.size() == 1, out);
  }
}

}  // namespace kernlight::importers
