#include "stats/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kernlight::stats {

void mixture::add_sample(std::span<const part> parts) {
  parts_.insert(parts_.end(), parts.begin(), parts.end());
  ends_.push_back(parts_.size());
}

void mixture::finish(std::size_t sources) {
  times_.assign(sources, 0), squares_.assign(sources, 0), variances_.assign(sources, 0);
  std::vector<std::vector<double>> factor(sources);
  for (std::size_t row = 0; row < sources; ++row) factor[row].resize(row + 1);
  for (std::size_t sample = 0; sample + 1 < ends_.size(); ++sample) {
    for (const part& one : parts_of(sample)) {
      times_[one.source] += one.time;
      for (const part& other : parts_of(sample)) {
        if (other.source <= one.source) factor[one.source][other.source] += double{one.time} * other.time;
      }
    }
  }
  for (std::size_t row = 0; row < sources; ++row) {
    std::vector<double>& its = factor[row];
    squares_[row] = its[row];
    // The least pivot keeps sources apart that always come together.
    const double least_pivot = 1e-8 * its[row] + 1e-8;
    for (std::size_t at = 0; at <= row; ++at) {
      const double rest = its[at] - std::transform_reduce(its.data(), its.data() + at, factor[at].data(), 0.0);
      its[at] = at < row ? rest / factor[at][at] : std::sqrt(std::max(rest, least_pivot));
    }
    std::vector<double>& inverted = inverse_.emplace_back(row + 1);
    inverted[row] = 1 / its[row];
    for (std::size_t above = 0; above < row; ++above) {
      for (std::size_t at = 0; its[above] != 0 && at <= above; ++at)
        inverted[at] -= its[above] * inverse_[above][at] * inverted[row];
    }
    for (std::size_t at = 0; at <= row; ++at) variances_[at] += inverted[at] * inverted[at];
  }
}

double mixture::expected(std::size_t sample, const std::vector<double>& rates) const {
  double sum = 0;
  for (const part& each : parts_of(sample)) sum += each.time * rates[each.source];
  return sum;
}

// By least squares, with no rate below 0.
std::vector<double> mixture::fit(std::span<const double> amounts) const {
  std::vector<double> moments(times_.size()), rates(times_.size());
  for (std::size_t sample = 0; sample < amounts.size(); ++sample) {
    for (const part& each : parts_of(sample)) moments[each.source] += each.time * amounts[sample];
  }
  for (const std::vector<double>& row : inverse_) {
    const double half = std::transform_reduce(row.begin(), row.end(), moments.begin(), 0.0);
    for (std::size_t at = 0; at < row.size(); ++at) rates[at] += row[at] * half;
  }
  for (double& each : rates) each = std::max(each, 0.0);
  return rates;
}

// A source is slower as it starts and ends, so the fit neither keeps the totals nor stays clear of its neighbours.
// This gives each sample wholly to its sources, by what each is expected to have given, and repeats with the result.
std::vector<double> mixture::share_out(std::span<const double> amounts, std::vector<double> rates) const {
  constexpr int rounds = 20;
  const double mean = std::reduce(amounts.begin(), amounts.end()) / std::reduce(times_.begin(), times_.end(), 1.0);
  for (double& each : rates) each += mean / 1000;
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> given(rates.size());
    for (std::size_t sample = 0; sample < amounts.size(); ++sample) {
      const double whole = amounts[sample] > 0 ? expected(sample, rates) : 0;
      if (whole <= 0) continue;
      for (const part& each : parts_of(sample)) given[each.source] += each.time * (amounts[sample] / whole);
    }
    for (std::size_t at = 0; at < rates.size(); ++at) rates[at] *= times_[at] > 0 ? given[at] / times_[at] : 0;
  }
  return rates;
}

// The margin is what the scatter between a source's turns allows, and what the two methods differ by. How its rate
// varies within a turn cancels out.
std::vector<mixture::estimate> mixture::rates(std::span<const double> amounts) const {
  constexpr double least_scatter = 0.05;  // few samples fit too well
  struct scatter {
    double in_turn = 0, of_turns = 0, least = 0, turns = 0;
  };
  const std::vector<double> fitted = fit(amounts), shared = share_out(amounts, fitted);
  std::vector<scatter> scatters(times_.size());
  for (std::size_t sample = 0; sample < amounts.size(); ++sample) {
    const double off = amounts[sample] - expected(sample, shared);
    for (const part& each : parts_of(sample)) {
      scatter& its = scatters[each.source];
      if (!each.continues) its.of_turns += std::pow(std::exchange(its.in_turn, 0), 2), ++its.turns;
      its.in_turn += each.time * off;
      its.least += std::pow(each.time * least_scatter * amounts[sample], 2);
    }
  }
  std::vector<estimate> all(times_.size());
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (squares_[at] == 0) continue;
    const scatter& its = scatters[at];
    const double quantile = 2 + 4 / std::max(its.turns, 1.0);  // near Student's
    const double variance = std::pow(quantile, 2) * (its.of_turns + std::pow(its.in_turn, 2)) + 4 * its.least;
    all[at] = {shared[at], std::hypot(std::sqrt(variance / squares_[at] * variances_[at]), shared[at] - fitted[at])};
  }
  return all;
}

}  // namespace kernlight::stats
