// One kernel's time by argument signature and by compilation, in bounded memory.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "format/metrics.hpp"
#include "format/value_text.hpp"
#include "stats/distribution.hpp"
#include "stream/kernel_runs.hpp"

namespace kernlight::topics {

using format::u64;
using format::value;

struct launch_times {
  stats::distribution durations;
  u64 count = 0;  // with the launches that have no time

  void add(const stream::kernel_run& run) {
    ++count;
    if (run.timed != nullptr) durations.add(run.own_ns);
  }
};

struct signature_row : launch_times {
  std::string hash;
  u64 first_launch = 0;
  stream::call_pointer call;  // of that launch
  std::array<u64, 3> grid{};
  std::map<std::size_t, std::string> texts;  // by column
  format::metric_map metrics;
};

// An argument, or the launch's grid or block.
struct column_row {
  static constexpr std::size_t most_counted = 1000, most_examples = 5;

  std::string name;
  bool is_argument = true;
  std::unordered_set<u64> values;  // their hashes
  std::vector<std::string> examples;
  value first;
  std::set<std::string> varied_fields;  // of a tensor
  // It had so many values that launches are no longer told apart by it.
  bool merged = false;

  [[nodiscard]] bool varied() const { return values.size() > 1; }
};

struct variant_row {
  launch_times launches, trials;
};

// Autotuning trials count only in their variant.
class signature_table {
 public:
  static constexpr std::size_t most_rows = 256;

  void add(const stream::kernel_run& run);

  // The one that took most time first.
  [[nodiscard]] std::vector<const signature_row*> rows() const;
  [[nodiscard]] const std::vector<column_row>& columns() const { return columns_; }
  [[nodiscard]] const std::map<std::string, variant_row>& variants() const { return variants_; }
  [[nodiscard]] u64 launches() const { return launches_; }
  // The row of a launch that was added, or null.
  [[nodiscard]] const signature_row* row_of(const stream::call_row& call) const;

 private:
  using key = std::pair<std::string, std::map<std::size_t, std::string>>;

  signature_row& find_or_make(const stream::kernel_run& run, const std::array<u64, 3>& grid);
  void note(key& signature, const std::string& name, bool is_argument, const value& given, std::string text);
  void merge_most_varied();

  std::vector<column_row> columns_;
  std::map<std::pair<bool, std::string>, std::size_t> column_of_;
  std::map<key, signature_row> rows_;
  std::unordered_map<u64, signature_row*> recent_;  // by the hash of what was recorded
  std::map<std::string, variant_row> variants_;
  u64 launches_ = 0;
};

}  // namespace kernlight::topics
