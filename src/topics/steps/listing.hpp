// Every step of a file, which the summary does not keep.
#pragma once

#include "stream/inputs.hpp"
#include "topics/steps/parts.hpp"

namespace kernlight::topics {

struct listed_step {
  std::uint64_t index = 0;
  std::uint64_t after = 0, mark = 0;  // what the host does between these two times belongs to it
  std::uint64_t start = 0;            // 0: it cannot be told from the start of the program
  bool is_steady = false;
  budget spent;
};

// In order. With a budget, only those that were traced whole.
std::vector<listed_step> list_steps(const stream::input& file);

}  // namespace kernlight::topics
