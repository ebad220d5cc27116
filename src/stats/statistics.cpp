#include "stats/statistics.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include "stats/distribution.hpp"
#include "stats/shares.hpp"

namespace kernlight::stats {
namespace {

// The middle of the value's bucket, of which there are 128 for each power of two.
double rounded(double value) {
  constexpr std::uint64_t dropped = (std::uint64_t{1} << (52 - 7)) - 1;
  return value == 0 ? 0 : std::bit_cast<double>((std::bit_cast<std::uint64_t>(value) & ~dropped) | (dropped / 2 + 1));
}

}  // namespace

void statistics::add(double value) {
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
  tally(value, 1, false);
}

void statistics::merge(const statistics& other) {
  not_finite_ += other.not_finite_;
  if (other.count_ == 0) return;
  min_ = count_ == 0 ? other.min_ : std::min(min_, other.min_);
  max_ = count_ == 0 ? other.max_ : std::max(max_, other.max_);
  const double apart = other.mean_ - mean_, share = ratio(other.count_, count_ + other.count_);
  squares_ += other.squares_ + (count_ == 0 ? 0 : apart * apart * static_cast<double>(count_) * share);
  mean_ += apart * share;
  count_ += other.count_;
  for (const auto& [value, times] : other.occurrences_) tally(value, times, other.rounding_);
}

void statistics::tally(double value, std::uint64_t times, bool is_rounded) {
  occurrences_[rounding_ ? rounded(value) : value] += times;
  if (rounding_ || (!is_rounded && occurrences_.size() <= distribution::exact_samples)) return;
  rounding_ = true;
  for (const auto& [each, count] : std::exchange(occurrences_, {})) occurrences_[rounded(each)] += count;
}

std::optional<double> statistics::deviation() const {
  if (count_ < 2) return std::nullopt;
  return std::sqrt(squares_ / static_cast<double>(count_ - 1));
}

std::optional<double> statistics::percentile(unsigned percent) const {
  std::uint64_t seen = 0;
  for (const auto& [value, times] : occurrences_) {
    seen += times;
    if (seen * 100 >= count_ * percent) return std::clamp(value, min_, max_);
  }
  return std::nullopt;
}

}  // namespace kernlight::stats
