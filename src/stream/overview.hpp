// What a command's files are as a whole, and what is missing from them.
#pragma once

#include "stream/context.hpp"
#include "stream/unfinished.hpp"
#include "text/notice.hpp"

namespace kernlight::stream {

// Where one file's part goes in the whole.
struct placement {
  const input& file;
  std::size_t number;              // among the files
  std::size_t first_cycle;         // see `overview::first_cycles`
  std::vector<std::size_t> nodes;  // for each of the part's own
};

struct overview {
  std::vector<file_facts> files;
  path_tree paths;
  artifact_store artifacts;

  // These exist only in the whole.
  std::vector<input> inputs;
  // For each file, the first of its process. Another tool may write one for each cycle of profiling.
  std::vector<std::size_t> first_cycles;
  std::vector<u64> missing_ranks;  // at most a thousand
  std::vector<unfinished_launch> unfinished;

  void fields(auto& visit) { visit(files, paths, artifacts); }
  placement merge(overview& part, const input& file);
  void finish();

  [[nodiscard]] bool complete() const;
  [[nodiscard]] u64 dropped() const;
  // Of all files. 0 if one has kernels and no such steps, because there is then nothing to divide by.
  [[nodiscard]] u64 steady_steps() const;
  // For overhead. Counts and totals are then those of a sample.
  [[nodiscard]] bool has_budget() const;
  [[nodiscard]] bool any_file_has(u64 process_flag) const;
  [[nodiscard]] const std::vector<left_out_file>& left_out() const { return inputs.at(0).left_out; }
  [[nodiscard]] std::vector<text::notice> notices() const;
  [[nodiscard]] std::string describe_missing_ranks() const;
  // Such as "stream 7 #1, 2.50 s before the end: matmul, in step".
  [[nodiscard]] std::string describe(const unfinished_launch& launch) const;

 private:
  std::map<std::tuple<u64, std::string, u64>, std::size_t> foreign_processes_;  // by rank, or else by host and pid
};

}  // namespace kernlight::stream
