#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace kernlight::stats {

// Of values that are not none. Between two, it takes the lower.
template <class T>
T quantile(std::vector<T> values, std::size_t percent) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) * percent / 100);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

// Their median, and how far from it that percent of them lie at most.
inline std::pair<double, double> middle_and_spread(std::vector<double> values, std::size_t percent) {
  const double middle = quantile(values, 50);
  for (double& each : values) each = std::abs(each - middle);
  return {middle, quantile(std::move(values), percent)};
}

// Of two times, which are too large for a double.
inline double difference(std::uint64_t one, std::uint64_t other) {
  return static_cast<double>(static_cast<std::int64_t>(one - other));
}

}  // namespace kernlight::stats
