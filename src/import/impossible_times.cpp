// CUPTI gives 0 for a time that it could not take, and a tool that subtracts those gives an end before a start.
#include <algorithm>

#include "import/foreign_trace.hpp"

namespace kernlight::importers {
namespace {

using time_stretch = foreign_trace::stretch;

constexpr std::int64_t one_second = 1'000'000'000;

time_stretch stretch_of(const auto& event) {
  if constexpr (requires { event.duration; }) return {event.start, event.start + event.duration};
  return {event.start, event.start};
}

void for_each_stretch(const foreign_trace& trace, const auto& visit) {
  trace_events::for_each_list([&](auto list) {
    for (const auto& each : trace.*list) visit(stretch_of(each));
  });
}

double length_of(const time_stretch& it) { return static_cast<double>(it.end) - static_cast<double>(it.start); }

time_stretch widened(const time_stretch& it, double margin) {
  const auto bound = [](double time) { return static_cast<std::int64_t>(std::clamp(time, -0x1p62, 0x1.fp62)); };
  return {bound(static_cast<double>(it.start) - margin), bound(static_cast<double>(it.end) + margin)};
}

bool is_within(const time_stretch& inner, const time_stretch& outer) {
  return inner.start >= outer.start && inner.end <= outer.end;
}

// From the middle event, the run takes in all that lies within an hour, or a hundred times its own length.
time_stretch find_run(const foreign_trace& trace, std::size_t count) {
  std::vector<std::int64_t> starts;
  std::size_t seen = 0;
  for_each_stretch(trace, [&](const time_stretch& each) {
    if (seen++ % (count / 4096 + 1) == 0) starts.push_back(each.start);
  });
  std::ranges::sort(starts);
  time_stretch run{starts[starts.size() / 2], starts[starts.size() / 2]};
  for (double before = -1; length_of(run) > 2 * before;) {
    before = length_of(run);
    const time_stretch reach = widened(run, std::max(3600.0 * one_second, 100 * before));
    for_each_stretch(trace, [&](const time_stretch& each) {
      if (is_within(each, reach)) run = {std::min(run.start, each.start), std::max(run.end, each.end)};
    });
  }
  return widened(run, std::max(3600.0 * one_second, length_of(run)));
}

u64 drop_work_at_zero(foreign_trace& trace) {
  std::unordered_set<u64> suspects, wrong;
  for (const foreign_trace::work& each : trace.works) {
    if (each.start == 0 && each.correlation != 0) suspects.insert(each.correlation);
  }
  if (suspects.empty()) return 0;
  for (const foreign_trace::call& each : trace.calls) {
    if (each.start > one_second / 1000 && suspects.contains(each.correlation)) wrong.insert(each.correlation);
  }
  return std::erase_if(trace.works,
                       [&](const auto& each) { return each.start == 0 && wrong.contains(each.correlation); });
}

}  // namespace

u64 drop_impossible_times(foreign_trace& trace) {
  u64 dropped = drop_work_at_zero(trace);
  std::size_t count = 0, in_window = 0;
  time_stretch all{INT64_MAX, INT64_MIN}, allowed{0, -1};
  if (trace.window) allowed = widened(*trace.window, std::max(10.0 * one_second, length_of(*trace.window)));
  for_each_stretch(trace, [&](const time_stretch& each) {
    ++count, in_window += is_within(each, allowed) ? 1 : 0;
    all = {std::min(all.start, each.start), std::max(all.end, each.end)};
  });
  if (in_window == count) return dropped;
  // A file that was merged from several may have the window of only one.
  if (in_window < count - std::max<std::size_t>(count / 100, std::min<std::size_t>(count / 2, 8))) {
    if (length_of(all) <= 3600.0 * one_second) return dropped;
    allowed = find_run(trace, count);
    std::size_t beyond = 0;
    for_each_stretch(trace, [&](const time_stretch& each) {
      beyond += each.start != 0 && !is_within({each.start, each.start}, allowed) ? 1 : 0;
    });
    if (beyond > std::max<std::size_t>(count / 100, 8)) return dropped;  // several runs, or several clocks
  }
  trace_events::for_each_list([&](auto list) {
    dropped += std::erase_if(trace.*list, [&](const auto& each) { return !is_within(stretch_of(each), allowed); });
  });
  return dropped;
}

}  // namespace kernlight::importers
