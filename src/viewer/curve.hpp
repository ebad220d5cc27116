// An amount over time, in bounded memory.
#pragma once

#include <span>

#include "viewer/courses.hpp"

namespace kernlight::viewer {

// While there are too many points, each stretch keeps its highest. Within a kept step the stretches are shorter.
class curve {
 public:
  struct point {
    u64 start, end, high_at;
    double high, last;
  };

  explicit curve(std::span<const kept_step> kept) : kept_(kept) {}

  // In the order of time. A value that holds until the next has no length.
  void add(u64 start, u64 end, double value) {
    append({start, end, start, value, value});
    while (points_.size() > most_points + kept_.size() * most_in_a_step && resolution_ < u64{1} << 63) {
      resolution_ = std::max<u64>(1024, 2 * resolution_);
      if (resolution_ >= u64{1} << 62) kept_ = {};  // the times are in no order
      for (const point& each : std::exchange(points_, {})) append(each);
    }
  }

  [[nodiscard]] const std::vector<point>& points() const { return points_; }
  [[nodiscard]] bool is_thinned() const { return resolution_ > 1; }

 private:
  static constexpr std::size_t most_points = 1000, most_in_a_step = 300;

  void append(const point& next) {
    u64 width = resolution_;
    for (const kept_step& step : kept_) {
      if (step.has(next.start)) width = std::min(width, (step.end - step.start) / most_in_a_step + 1);
    }
    const bool is_apart = points_.empty() || points_.back().start / width != next.start / width;
    if (is_apart && (points_.empty() || next.start > points_.back().start)) return points_.push_back(next);
    point& into = points_.back();
    if (next.high > into.high) into.high = next.high, into.high_at = next.high_at;
    into.end = std::max(into.end, next.end), into.last = next.last;
  }

  std::span<const kept_step> kept_;
  std::vector<point> points_;
  u64 resolution_ = 1;
};

}  // namespace kernlight::viewer
