#include "analysis/samples.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "analysis/distribution.hpp"

namespace kernlight::analysis {
namespace {

// The middle of the value's bucket, of which there are 128 for each power of two.
double rounded(double value) {
  constexpr std::uint64_t dropped = (std::uint64_t{1} << (52 - 7)) - 1;
  return value == 0 ? 0 : std::bit_cast<double>((std::bit_cast<std::uint64_t>(value) & ~dropped) | (dropped / 2 + 1));
}

}  // namespace

void sample_statistics::add(double value) {
  if (!std::isfinite(value)) {
    ++not_finite_;
    return;
  }
  min_ = count_ == 0 ? value : std::min(min_, value);
  max_ = count_ == 0 ? value : std::max(max_, value);
  // Welford's method, which keeps its precision where the spread is small beside the mean.
  const double from_mean = value - mean_;
  mean_ += from_mean / static_cast<double>(++count_);
  squares_ += from_mean * (value - mean_);

  ++occurrences_[rounding_ ? rounded(value) : value];
  if (rounding_ || occurrences_.size() <= distribution::exact_samples) return;
  rounding_ = true;
  for (const auto& [each, times] : std::exchange(occurrences_, {})) occurrences_[rounded(each)] += times;
}

std::optional<double> sample_statistics::deviation() const {
  if (count_ < 2) return std::nullopt;
  return std::sqrt(squares_ / static_cast<double>(count_ - 1));
}

std::optional<double> sample_statistics::percentile(unsigned percent) const {
  std::uint64_t seen = 0;
  for (const auto& [value, times] : occurrences_) {
    seen += times;
    if (seen * 100 >= count_ * percent) return std::clamp(value, min_, max_);
  }
  return std::nullopt;
}

}  // namespace kernlight::analysis
