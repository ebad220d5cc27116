#include "stream/tail.hpp"

namespace kernlight::stream {
namespace {

using format::u64;

struct tail_facts {
  std::vector<std::pair<format::chunk_position, u64>> segments;  // and when the chunk before each was written
  std::vector<u64> burst_starts;
  u64 end = 0;
};

tail_facts look_from(format::reader& chunks, u64 offset) {
  tail_facts found;
  const auto note =
      format::visitors{[&](const format::pause& pause) {
                         if (pause.duration > 0) found.burst_starts.push_back(pause.start + pause.duration);
                       },
                       [&](const format::checkpoint& mark) {
                         if ((mark.flags & format::checkpoint::begins_segment) != 0)
                           found.segments.emplace_back(chunks.last_chunk(), found.end != 0 ? found.end : mark.time);
                         found.end = mark.time;
                       }};
  for (chunks.go_to({offset, 0}); chunks.read_chunk(note);) {
  }
  return found;
}

}  // namespace

u64 keep_tail(input& file, u64 recent_ns) {
  // A recording of an earlier release marks no segments.
  constexpr u64 most_bytes = 64U << 20;
  format::reader chunks(file.data);
  format::process process;
  chunks.read_chunk([&](const format::process& its) { process = its; });
  file.data.bytes = chunks.size();
  for (u64 back = 256U << 10;; back *= 4) {
    const tail_facts found = look_from(chunks, chunks.size() - std::min(chunks.size(), back));
    file.timed_from = std::max({found.end - std::min(found.end, recent_ns), process.start, u64{1}});
    u64 start = file.timed_from;
    if (const auto& bursts = found.burst_starts; process.overhead_ppm != 0)
      start = std::min(start, bursts.size() < 2 ? process.start : bursts[bursts.size() - 2]);
    const auto& segments = found.segments;
    const bool has_enough = !segments.empty() && (segments.size() > 1 || segments[0].second <= start);
    if (!has_enough && back < std::min(chunks.size(), most_bytes)) continue;
    if (has_enough) {
      const auto& [first, time] = segments[segments.size() - (segments.back().second <= start ? 1 : 2)];
      file.data.tail = first;
      if (first.sequence > 0) start = std::max(start, time);
    }
    file.window.start = start;
    return found.end - std::min(found.end, std::max(start, file.timed_from));
  }
}

void skip_to_window(input& file) {
  constexpr u64 longest_queue_ns = 10'000'000'000;  // work must find its launch
  format::reader chunks(file.data);
  bool has_modes = false;
  chunks.read_chunk([&](const format::process& its) { has_modes = !its.modes.empty(); });
  for (u64 back = 2U << 20; !has_modes && back < chunks.size() && !file.data.tail; back *= 4) {
    for (const auto& [first, time] : look_from(chunks, chunks.size() - back).segments) {
      if (time + longest_queue_ns <= file.window.start) file.data.tail = first;
    }
  }
}

}  // namespace kernlight::stream
