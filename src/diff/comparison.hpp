// What differs between two sets of recordings.
#pragma once

#include "topics/summary.hpp"

namespace kernlight::diff {

using format::u64;
using format::value;

struct difference {
  struct side {
    u64 count = 0, ns = 0;
    std::optional<u64> host_ns;
  };

  std::string name;
  std::vector<std::string> path;  // of a scope
  side base, now;
  // The change in time that the count explains, at the old mean. The rest is from the time of each.
  std::int64_t by_count_ns = 0;
  bool is_noise = false;
  std::vector<std::string> changes;  // of arguments, configuration, registers or code

  [[nodiscard]] std::int64_t change_ns() const { return static_cast<std::int64_t>(now.ns - base.ns); }
};

// The highest peaks of any device. A side that has no memory in its recordings has none.
struct memory_peaks {
  std::string_view key, words;
  std::optional<u64> base, now;
};

struct comparison {
  // The largest change first, and noise last.
  std::vector<difference> kernels, transfers, scopes;
  u64 base_ns = 0, now_ns = 0;  // of the kernels that were picked, and without a filter also of the transfers
  // Of a mean step, where both sides have steps. Otherwise `budget` is empty, and the others are of the whole runs.
  std::vector<difference> budget, operators, modules;
  std::array<u64, 2> steps{}, step_ns{};
  std::vector<memory_peaks> memory;  // allocated, reserved, and then each kind at the first
  bool is_gpu_time = true;           // of operators and modules. Otherwise, it is the host's
  bool is_complete = true;
  std::vector<text::notice> notices;

  // Nothing if it grew from 0.
  [[nodiscard]] std::optional<double> growth_percent() const;
  [[nodiscard]] std::string headline() const;
  [[nodiscard]] std::optional<double> step_growth_percent() const;
  [[nodiscard]] std::string step_headline() const;
};

// Sets `by_count_ns` and `is_noise`, for a row of which only the sums are known.
void judge_by_sums(difference& row);
void rank(std::vector<difference>& rows);
void compare_per_step(const topics::summary& base, const topics::summary& now, const std::string& filter,
                      comparison& out);

std::vector<memory_peaks> compare_memory(const topics::summary& base, const topics::summary& now);

comparison compare(const topics::summary& base, const topics::summary& now, const std::string& filter);
// It refers to the comparison.
report::document describe(const comparison& found, std::size_t top, bool has_failed);

}  // namespace kernlight::diff
