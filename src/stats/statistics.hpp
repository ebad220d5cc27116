#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace kernlight::stats {

// Statistics of real numbers, in bounded memory. Percentiles are as exact as those of `distribution`.
// Values that are not finite are only counted.
class statistics {
 public:
  void add(double value);
  void merge(const statistics& other);
  void fields(auto& visit) { visit(count_, not_finite_, mean_, squares_, min_, max_, occurrences_, rounding_); }

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t not_finite() const { return not_finite_; }
  [[nodiscard]] std::optional<double> mean() const { return if_any(mean_); }
  [[nodiscard]] std::optional<double> min() const { return if_any(min_); }
  [[nodiscard]] std::optional<double> max() const { return if_any(max_); }
  // The sample standard deviation, which needs two values.
  [[nodiscard]] std::optional<double> deviation() const;
  [[nodiscard]] std::optional<double> percentile(unsigned percent) const;

 private:
  void tally(double value, std::uint64_t times, bool is_rounded);
  [[nodiscard]] std::optional<double> if_any(double value) const {
    return count_ == 0 ? std::nullopt : std::optional(value);
  }

  std::uint64_t count_ = 0, not_finite_ = 0;
  double mean_ = 0, squares_ = 0, min_ = 0, max_ = 0;
  // How often each value came: as it was at first, and rounded once there are many different ones.
  std::map<double, std::uint64_t> occurrences_;
  bool rounding_ = false;
};

}  // namespace kernlight::stats
