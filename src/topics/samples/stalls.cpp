#include "topics/samples/stalls.hpp"

#include <algorithm>
#include <cmath>

namespace kernlight::topics {

void stall_counts::add(const std::string& reason, u64 count, u64 its_cycles) {
  constexpr std::size_t most_reasons = 64;
  samples += count;
  cycles += its_cycles;
  reasons[reasons.size() < most_reasons || reasons.contains(reason) ? reason : "misc"] += its_cycles;
}

void stall_counts::add(const stall_counts& other) {
  samples += other.samples;
  for (const auto& [reason, its_cycles] : other.reasons) add(reason, 0, its_cycles);
}

std::vector<std::pair<std::string, u64>> stall_counts::ranked() const {
  std::vector<std::pair<std::string, u64>> all(reasons.begin(), reasons.end());
  std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  return all;
}

stall_meaning meaning_of(std::string_view reason) {
  static const std::map<std::string_view, stall_meaning> all = {
      {"selected", {"issuing", ""}},
      {"not_selected", {"ready, behind another warp", ""}},
      {"long_scoreboard",
       {"waiting for global memory",
        "Make neighbouring threads read neighbouring addresses, and keep more loads in flight: larger blocks, more "
        "stages or more warps"}},
      {"short_scoreboard",
       {"waiting for shared memory or a special function",
        "Avoid bank conflicts and layout conversions, and take exp, sin and divisions out of dependent chains"}},
      {"barrier",
       {"waiting for other warps at a barrier", "Spread the work before the barrier evenly over the CTA's warps"}},
      {"wait",
       {"waiting for the previous arithmetic result",
        "Break the chain into independent accumulators, or run more warps on each SM"}},
      {"math_pipe_throttle",
       {"arithmetic unit busy", "Do less of this arithmetic, in a narrower type or on the tensor cores"}},
      {"lg_throttle", {"global memory queue full", "Use fewer, wider and coalesced loads and stores"}},
      {"mio_throttle",
       {"memory or special function queue full",
        "Use fewer, wider and coalesced memory accesses, and less of exp, sin and division"}},
      {"tex_throttle", {"texture queue full", "Use fewer and wider texture reads, and avoid double precision"}},
      {"membar", {"waiting at a memory fence", "Use fewer fences, or a narrower scope for them"}},
      {"branch_resolving", {"resolving a branch", "Unroll the loop, or give each round more work"}},
      {"no_instructions", {"fetching instructions", "Unroll less, so that the loop fits the instruction cache"}},
      {"imc_miss", {"waiting for a constant", "Give each CTA more work, so that its start counts for less"}},
      {"drain", {"waiting for its stores, to exit", "Coalesce the last stores, or give each CTA more work"}},
      {"dispatch_stall", {"waiting for dispatch", "Mix other instructions in between these"}},
      {"sleeping", {"sleeping", "Shorten the sleep, or speed up what it waits for"}},
      {"warpgroup_arrive", {"waiting for its warp group", "Spread the work before the dot evenly over the warps"}},
      {"gmma", {"waiting for the tensor cores", ""}},
      {"misc", {"another hardware reason", ""}},
  };
  const auto found = all.find(reason);
  return found == all.end() ? stall_meaning{reason, ""} : found->second;
}

double margin_of_error(double share, u64 samples) {
  return 1.96 * std::sqrt(share * (1 - share) / static_cast<double>(std::max<u64>(samples, 1)));
}

}  // namespace kernlight::topics
