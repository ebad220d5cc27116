// PC samples as one pass sums them, and what their reasons mean.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "format/records.hpp"
#include "stats/shares.hpp"

namespace kernlight::topics {

using format::u64;

// Samples can have different periods, so shares go by the cycles that they stand for.
struct stall_counts {
  u64 samples = 0, cycles = 0;
  std::map<std::string, u64> reasons;  // in cycles

  void add(const std::string& reason, u64 count, u64 its_cycles);
  void add(const stall_counts& other);
  // The largest first.
  [[nodiscard]] std::vector<std::pair<std::string, u64>> ranked() const;
  void fields(auto& visit) { visit(samples, cycles, reasons); }
};

// One function of one cubin.
struct sampled_code {
  stall_counts all;
  std::map<u64, stall_counts> by_offset;
  std::set<u64> periods;
  // Only if kernels were serialized. Launches count from 0, and there are at most `most_launches`.
  static constexpr std::size_t most_launches = 1000;
  std::map<std::size_t, stall_counts> by_scope;
  std::vector<stall_counts> by_launch;

  void fields(auto& visit) { visit(all, by_offset, periods, by_scope, by_launch); }
};

using sampled_codes = std::map<std::pair<std::string, u64>, sampled_code>;  // by symbol and cubin

struct stall_meaning {
  std::string_view words;
  std::string_view remedy;  // empty if the warp was not held up
};
// An unknown reason is its own description.
stall_meaning meaning_of(std::string_view reason);

// Below this, shares are too uncertain to show.
inline constexpr u64 least_samples = 100;
// Half the width of a share's 95% confidence interval.
double margin_of_error(double share, u64 samples);

}  // namespace kernlight::topics
