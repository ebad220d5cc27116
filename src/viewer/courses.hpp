// The files that the page draws, each with its steps, and the steps of which it keeps every event.
#pragma once

#include "text/json.hpp"
#include "topics/steps/listing.hpp"
#include "topics/summary.hpp"

namespace kernlight::viewer {

using format::u64;

// Nanoseconds since the start of the earliest recording, as all times in the page are.
struct time_window : stream::time_range {
  std::string given;
};

struct course {
  course(const topics::summary& all, std::size_t its_file);

  [[nodiscard]] u64 shifted(u64 time) const {
    return static_cast<u64>(std::max<std::int64_t>(0, static_cast<std::int64_t>(time + offset)));
  }

  std::size_t file;
  const stream::input& input;
  std::string label;
  u64 offset;
  stream::step_plan plan;
  std::vector<topics::listed_step> steps;
};

inline constexpr std::size_t most_courses = 16;

// Stragglers come first, since they are what one opens a cluster's timeline for.
std::vector<course> choose_courses(const topics::summary& all);

// From the first launch of a step to the end of its last work.
struct kept_step : stream::time_range {
  u64 index = 0;
  bool is_typical = false;
};

// A typical step, and then the slowest ones.
std::vector<kept_step> choose_kept_steps(const std::vector<course>& courses);

// The members "parts", "steps" and "budget", for the chart of the first file's steps.
void write_steps(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses);

}  // namespace kernlight::viewer
