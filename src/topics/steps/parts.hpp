// What a step's wall time goes to.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

namespace kernlight::topics {

// Where causes overlap, the first has the time. JSON has the last three as "other".
enum class part : std::uint8_t {
  compute,
  communication,
  copies,
  paused,  // counts for nothing
  garbage_collection,
  compilation,
  data,
  allocation,
  synchronization,
  launching,
  queued,     // the GPU had the work and did not start it
  recording,  // what the profiler itself has cost the host
  other
};

inline constexpr std::size_t part_count = static_cast<std::size_t>(part::other) + 1;

constexpr std::string_view name_of(part which) {
  constexpr std::array<std::string_view, part_count> names = {
      "compute",     "communication", "copies",     "other",           "garbage_collection",
      "compilation", "data",          "allocation", "synchronization", "launching",
      "other",       "other",         "other"};
  return names[static_cast<std::size_t>(which)];
}

constexpr std::string_view words_for(part kind, bool has_gpu) {
  switch (kind) {
    case part::compute: return has_gpu ? "the GPU computes" : "operators run on the CPU";
    case part::communication: return has_gpu ? "the GPU only communicates" : "only collectives run";
    case part::copies: return "the GPU only copies";
    case part::garbage_collection: return "garbage collection";
    case part::compilation: return "compilation";
    case part::data: return "waiting for data";
    case part::allocation: return "allocating or freeing memory";
    case part::synchronization: return "after a synchronization";
    case part::launching: return "the host launches too late";
    case part::queued: return "work is queued, but waits to start";
    case part::recording: return "the estimated cost of recording";
    default: return has_gpu ? "before work whose launch is not known" : "the host runs other code";
  }
}

struct budget {
  std::uint64_t& operator[](part which) { return ns[static_cast<std::size_t>(which)]; }
  std::uint64_t operator[](part which) const { return ns[static_cast<std::size_t>(which)]; }
  void operator+=(const budget& more) {
    for (std::size_t at = 0; at < part_count; ++at) ns[at] += more.ns[at];
  }
  [[nodiscard]] std::uint64_t total() const { return std::accumulate(ns.begin(), ns.end(), std::uint64_t{0}); }
  void fields(auto& visit) {
    for (std::uint64_t& each : ns) visit(each);
  }

  std::array<std::uint64_t, part_count> ns{};
};

}  // namespace kernlight::topics
