// Every step and every gap of a file, which the summary does not keep.
#pragma once

#include "stream/steps.hpp"
#include "topics/steps/places.hpp"

namespace kernlight::topics {

struct listed_step {
  std::uint64_t index = 0;
  std::uint64_t after = 0, mark = 0;  // what the host does between these two times belongs to it
  std::uint64_t start = 0;            // 0: it cannot be told from the start of the program
  bool is_steady = false;
  budget spent;
};

// In order. With a budget, only those that were traced whole.
std::vector<listed_step> list_steps(const stream::input& file, const stream::step_plan& plan);

// For a stretch of 5 us or more in which no GPU works, with its largest cause. Equal causes are one object.
using gap_listener = std::function<void(std::uint64_t start, std::uint64_t end, const host_place& cause)>;
void list_gaps(const stream::input& file, const stream::step_plan& plan, const gap_listener& on_gap);

}  // namespace kernlight::topics
