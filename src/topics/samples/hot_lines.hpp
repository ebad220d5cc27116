// A function's PC samples by instruction, by source line and by scope.
#pragma once

#include "code/origin.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {

struct hot_instruction {
  stall_counts counts;                     // where the warp stood
  std::optional<code::source_line> place;  // the user's own line
};

struct hot_code {
  std::string kernel, symbol;
  const sampled_code* sampled = nullptr;
  std::string cubin, why_no_cubin;
  std::string compilation, ptx;            // if it is Triton's
  std::optional<code::source_line> entry;  // of its first instruction

  std::map<u64, hot_instruction> instructions;
  // A wait for a barrier or for global memory counts for the line of that barrier or load.
  std::map<code::source_line, stall_counts> lines;
  stall_counts without_line;
  std::map<code::source_line, std::string> source;
  // Each with the scopes within it. Empty unless the source has scopes; the empty path has the samples in none.
  std::map<std::vector<std::string>, stall_counts> scopes;
};

hot_code place_samples(const summary& from, const sampled_codes::value_type& sampled);

// Neither is known without enough samples.
struct sampled_lines {
  std::optional<code::source_line> entry, hottest;
};
sampled_lines lines_of(const summary& from, const std::string& kernel);

}  // namespace kernlight::topics
