#include "record/budget.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "format/hash.hpp"

namespace kernlight::record {
namespace {

// torch.compile warms up for three steps. A tick is 50 ms.
constexpr u64 first_step = 4, first_tick = 10;
constexpr u64 shortest = 4, most_steps = 256, most_ticks = 32, refilling_steps = 4;
constexpr std::size_t most_costs = 8;
// CUPTI loses memory in each burst. After this many, each makes the run longer by a 24th until the next, so that a
// month has about 250.
constexpr u64 frequent_bursts = 32, later_share = 24;
// Tracing slows a loop that does nothing but launch by about this much.
constexpr double worst_share = 0.4;
// The rest is for the error of the measurement.
constexpr double planned_share = 0.9;

u64 hash_of(u64 first, u64 second) {
  const std::array words{first, second};
  return format::hash({reinterpret_cast<const char*>(words.data()), sizeof words});
}

double real(u64 number) { return static_cast<double>(number); }

}  // namespace

bool is_chosen(u64 step, double period) {
  const double needed = std::log2(std::max(period, 1.0));
  unsigned level = 0;
  while (level < 62 && level <= needed && ((step >> level ^ hash_of(level, step >> level >> 1)) & 1) == 0) ++level;
  return level + real(hash_of(64, step) >> 11) * 0x1p-53 >= needed;
}

void budget::add_step(u64 ns, activity doing) {
  elapsed_ns_ += ns;
  // A checkpoint or an evaluation says nothing of the cost, on either side.
  const bool is_outlier = usual_ns_ > 0 && real(ns) > 20 * usual_ns_ + real(latest_.switching_ns) + 0.5e9;
  if (doing != activity::untraced) refilling_ = terms_.has_real_steps ? refilling_steps + 1 : 1;
  if (refilling_ > 0) {
    --refilling_;
    if (is_outlier) return;
    ++latest_.steps, latest_.ns += ns, latest_.costly_steps += doing != activity::untraced ? 1 : 0;
  } else if (!is_outlier || gap_steps_ == 0) {
    ++gap_steps_, gap_ns_ += ns;
    usual_ns_ = bursts_ == 0 ? real(ns) : real(gap_ns_) / real(gap_steps_);
  }
}

double budget::latest_step_cost_ns() const {
  if (!terms_.has_real_steps) return worst_share * usual_ns_;
  if (latest_.costly_steps == 0) return 0;
  const double added = real(latest_.ns) - real(latest_.switching_ns) - real(latest_.steps) * usual_ns_;
  return added / real(latest_.costly_steps);
}

// The median, because a slow step of the program's own may fall into any one burst.
double budget::step_cost_ns() const {
  std::array<double, most_costs + 1> all{};
  auto* end = std::ranges::copy(step_costs_, all.begin()).out;
  if (bursts_ > 0 && (gap_steps_ >= least_gap || step_costs_.empty())) *end++ = latest_step_cost_ns();
  auto* middle = all.begin() + (end - all.begin()) / 2;
  std::nth_element(all.begin(), middle, end);
  return std::max(*middle, 0.0);
}

u64 budget::spent_ns() const {
  return earlier_ns_ + latest_.switching_ns + static_cast<u64>(step_cost_ns() * real(latest_.costly_steps));
}

double budget::least_period() const {
  return bursts_ < frequent_bursts ? 0 : real(elapsed_ns_ / later_share) / std::max(usual_ns_, 1.0);
}

// Switching should not take most of the budget, and rare bursts should still use it. A length grows slowly, since it
// rests on a noisy figure.
u64 budget::next_length() const {
  const double step_cost = std::max(step_cost_ns(), 1.0);
  const double even = terms_.has_real_steps ? std::min(real(latest_.switching_ns) / step_cost, real(most_steps))
                                            : real(std::min(bursts_, most_ticks));
  const double filling = least_period() * std::min(planned_share * terms_.allowed * usual_ns_ / step_cost, 0.25);
  const u64 wanted = std::bit_floor(static_cast<u64>(std::max(even, filling)));
  return std::clamp(wanted, shortest, bursts_ < 2 ? shortest : 2 * length_);
}

bool budget::affords(u64 step, u64 length) const {
  // The first also paid for loading CUPTI.
  const double cost = (real(latest_.switching_ns) + real(length + 1) * step_cost_ns()) / (bursts_ == 1 ? 2 : 1) + 1;
  const double share = planned_share * terms_.allowed, period = cost / (share * std::max(usual_ns_, 1.0));
  const double in_hand = (share * real(elapsed_ns_) - real(spent_ns())) / cost;
  if (terms_.is_rank)
    return in_hand > -2 && is_chosen(step, std::exp2(std::ceil(std::log2(std::max(period, least_period())))));
  return in_hand >= 1 && is_chosen(step, std::max(period / std::min(in_hand * in_hand, 16.0), least_period()));
}

bool budget::has_baseline(u64 step) const {
  if (!is_due_) return gap_steps_ >= least_gap;
  return terms_.has_real_steps ? step >= first_step : gap_steps_ >= first_tick;
}

u64 budget::begin_burst(u64 step) {
  if (!has_baseline(step)) return 0;
  const u64 length = next_length();
  if (!std::exchange(is_due_, false) && !affords(step, length)) return 0;
  if (bursts_ > 0) {
    earlier_ns_ = spent_ns();
    step_costs_.push_back(latest_step_cost_ns());
    if (step_costs_.size() > most_costs) step_costs_.pop_front();
    latest_ = {};
  }
  ++bursts_;
  gap_steps_ = gap_ns_ = 0;
  return length_ = length;
}

}  // namespace kernlight::record
