#include "record/budget.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "record/step_ends.hpp"
#include "stats/margin.hpp"

namespace kernlight::record {
namespace {

struct simulated_run {
  double added = 0, reckoned = 0;  // shares of the run with no tracing
  std::vector<u64> starts;
};

// Steps of 30 ms that scatter by 3%. Switching takes 20 ms a burst.
simulated_run simulate(budget::terms terms, u64 steps, double traced_factor, unsigned seed = 1) {
  constexpr u64 switching_ns = 20'000'000;
  budget its(terms);
  std::mt19937 random(seed);
  std::normal_distribution<double> step_ns(30e6, 0.9e6);
  simulated_run run;
  double plain = 0, whole = 0;
  for (u64 step = 0, left = 0; step < steps; ++step) {
    const double ns = step_ns(random);
    double took = left > 0 ? ns * traced_factor : ns;
    if (left == 1) its.add_switching(switching_ns), took += switching_ns;
    its.add_step(static_cast<u64>(took), left > 0 ? budget::activity::traced : budget::activity::untraced);
    plain += ns, whole += took;
    if (left > 0) {
      --left;
    } else if (const u64 length = its.begin_burst(step + 1)) {
      left = length + 1;
      run.starts.push_back(step + 1);
    }
  }
  run.added = whole / plain - 1, run.reckoned = static_cast<double>(its.spent_ns()) / plain;
  return run;
}

TEST(budget, it_is_kept_and_mostly_used_whatever_tracing_costs) {
  for (const double factor : {1.1, 1.3, 2.0}) {
    for (const u64 steps : {4'000, 100'000}) {
      const simulated_run run = simulate({.allowed = 0.01}, steps, factor);
      EXPECT_LE(run.added, 0.01) << factor << " " << steps;
      EXPECT_GE(run.added, 0.005) << factor << " " << steps;
      EXPECT_NEAR(run.reckoned, run.added, 0.002) << factor << " " << steps;
    }
  }
}

TEST(budget, a_day_has_fewer_bursts_than_cupti_may_be_finalized) {
  EXPECT_LT(simulate({.allowed = 0.01}, 3'000'000, 1.3).starts.size(), 256U);
}

TEST(budget, ranks_with_their_own_noise_choose_mostly_the_same_steps) {
  const auto first = simulate({.allowed = 0.01, .is_rank = true}, 10'000, 1.3, 1).starts;
  const auto second = simulate({.allowed = 0.01, .is_rank = true}, 10'000, 1.3, 2).starts;
  std::vector<u64> both;
  std::ranges::set_intersection(first, second, std::back_inserter(both));
  EXPECT_GT(both.size(), 10U);
  EXPECT_GE(10 * both.size(), 9 * std::min(first.size(), second.size()));
}

TEST(chosen_steps, they_come_at_the_rate_and_have_no_rhythm) {
  for (const double period : {10.0, 64.0, 100.0}) {
    std::array<double, 10> by_digit{};
    std::array<double, 8> by_bits{};
    double count = 0;
    for (u64 step = 0; step < 1'000'000; ++step) {
      if (!is_chosen(step, period)) continue;
      ++count, ++by_digit[step % 10], ++by_bits[step % 8];
      EXPECT_TRUE(is_chosen(step, period / 1.5));
    }
    EXPECT_NEAR(count * period / 1e6, 1, 0.07);
    for (const double each : by_digit) EXPECT_NEAR(each * 10 / count, 1, 0.12);
    for (const double each : by_bits) EXPECT_NEAR(each * 8 / count, 1, 0.12);
  }
}

// A letter for each step of an optimizer. Those that end a step come back as capitals.
std::string with_ends(std::string optimizers) {
  step_picker picker;
  for (char& each : optimizers) {
    if (picker.ends_step(format::step_source::optimizer, static_cast<u64>(each)))
      each = static_cast<char>(std::toupper(each));
  }
  return optimizers;
}

TEST(step_picker, it_goes_by_the_optimizer_that_steps_most_often_and_then_last) {
  EXPECT_EQ(with_ends("aaa"), "aAA");
  EXPECT_EQ(with_ends("abcabcabc"), "abcabCabC");
  EXPECT_EQ(with_ends("abaaabaaab"), "abaAAbAAAb");
  EXPECT_EQ(with_ends("aaabbb"), "aAAbBB");
}

TEST(margin, it_covers_the_mean_in_19_samples_of_20) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the test must repeat
  std::normal_distribution<double> step_ns(1e6, 1e5);
  for (const std::size_t bursts : {2, 6, 30}) {
    const std::vector<u64> steps(bursts, 4);
    double covered = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      std::vector<u64> sums(bursts);
      double mean = 0;
      for (u64& sum : sums) sum = static_cast<u64>(4 * step_ns(random)), mean += static_cast<double>(sum) / 4;
      const u64 margin = stats::margin(sums, steps, 0).divided_by(4 * bursts).value_or(0);
      covered += std::abs(mean / static_cast<double>(bursts) - 1e6) <= static_cast<double>(margin) ? 1 : 0;
    }
    EXPECT_NEAR(covered / 2000, 0.95, 0.02) << bursts;
  }
}

}  // namespace
}  // namespace kernlight::record
