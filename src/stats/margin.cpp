#include "stats/margin.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "stats/shares.hpp"

namespace kernlight::stats {
namespace {

// The quantile of Student's distribution at 97.5%. The formula is within 1% of it.
double student_quantile(std::size_t freedom) {
  constexpr std::array first = {12.706, 4.303, 3.182, 2.776};
  const auto real = static_cast<double>(freedom);
  return freedom <= first.size() ? first[freedom - 1] : 1.96 + 2.4 / real + 3 / (real * real);
}

}  // namespace

margin::margin(std::span<const std::uint64_t> sums, std::span<const std::uint64_t> steps, double sampled_share)
    : square_(std::numeric_limits<double>::infinity()) {
  if (steps.size() < 2) return;
  const auto total = [](auto all) { return std::accumulate(all.begin(), all.end(), std::uint64_t{0}); };
  const double mean = ratio(total(sums), total(steps));
  double squares = 0;
  for (std::size_t at = 0; at < steps.size(); ++at)
    squares +=
        std::pow(static_cast<double>(at < sums.size() ? sums[at] : 0) - mean * static_cast<double>(steps[at]), 2);
  square_ = std::pow(student_quantile(steps.size() - 1), 2) * ratio(steps.size(), steps.size() - 1) * squares *
            (1 - std::min(sampled_share, 1.0));
}

std::optional<std::uint64_t> margin::divided_by(std::uint64_t steps) const {
  const double each = std::sqrt(square_) / static_cast<double>(steps);
  return each < 0x1p63 ? std::optional(static_cast<std::uint64_t>(each)) : std::nullopt;
}

}  // namespace kernlight::stats
