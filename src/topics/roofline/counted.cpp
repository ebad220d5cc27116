#include "topics/roofline/counted.hpp"

#include <numeric>

#include "topics/rates/rates.hpp"

namespace kernlight::topics {
namespace {

// With no peak, no share of it can be known.
figure dram_share(figure read, figure written, double peak) {
  return peak > 0 ? figure{(read.value + written.value) / peak, (read.margin + written.margin) / peak} : figure{0, 1};
}

constexpr std::array<counter, unit_count> counter_of_unit = {counter::dram_read, counter::l2_requests,  counter::l1,
                                                             counter::tensor,    counter::instructions, counter::fp64,
                                                             counter::special,   counter::integer};

bool is_a_guess(figure it, double peak) { return !(it.margin <= std::max(it.value / 4, peak / 20)); }

figure share_in(const format::by_counter<figure>& rates, unit which, double peak) {
  if (which == unit::dram) return dram_share(rates[counter::dram_read], rates[counter::dram_write], peak);
  const figure own = rates[counter_of_unit.at(static_cast<std::size_t>(which))], sectors = rates[counter::l2_sectors];
  return which == unit::l2 && sectors.value > own.value ? sectors : own;
}

using unit_figures = std::array<figure, unit_count>;

unit bound_of(const unit_figures& shares) {
  const auto* fullest = std::ranges::max_element(shares, {}, &figure::value);
  // Much of what L1 and L2 do only serves DRAM or the tensor cores, so those come first.
  for (const unit each : {unit::dram, unit::tensor}) {
    const figure& its = shares[static_cast<std::size_t>(each)];
    if (its.value >= bounding_share && fullest->value < its.value + 0.1 && !is_a_guess(its, 1)) return each;
  }
  if (fullest->value >= bounding_share)
    return is_a_guess(*fullest, 1) ? unit::unknown : static_cast<unit>(fullest - shares.begin());
  const auto may_be_full = [](const figure& each) { return each.value + each.margin >= roof_share; };
  return std::ranges::any_of(shares, may_be_full) ? unit::unknown : unit::latency;
}

// The caches are no roof: how much goes through them depends on how a kernel is written.
figure share_of_roof(unit_figures shares) {
  shares[static_cast<std::size_t>(unit::l1)] = shares[static_cast<std::size_t>(unit::l2)] = {};
  const figure fullest = std::ranges::max(shares, {}, &figure::value);
  return {std::min(fullest.value, 1.0), fullest.margin};
}

void add_figure(figure& sum, figure more, double times) {
  sum.value += more.value * times, sum.margin += more.margin * times;
}

}  // namespace

void counted::add(const stream::counter_rates& rates, u64 ns, const stream::device_facts& device) {
  sums& sum = empty() ? sums_.emplace_back() : sums_[0];
  const auto time = static_cast<double>(ns);
  if (rates.left_out) return void(sum.left_out_ns.at(static_cast<std::size_t>(*rates.left_out)) += time);
  const double peak = peak_bytes(device) / 1e9;
  format::by_counter<figure> its;
  for (std::size_t at = 0; at < its.size(); ++at) {
    // However little is known of a short kernel, no margin is wider than what the hardware can do.
    const double most = format::is_share(at) ? 1 : at == static_cast<std::size_t>(counter::cycles) ? 4 : 4 * peak;
    its[at] = {rates.of[at].rate, std::min(rates.of[at].margin, most)};
    add_figure(sum.amounts[at], its[at], time);
  }
  unit_figures shares;
  for (std::size_t at = 0; at < unit_count; ++at) shares[at] = share_in(its, static_cast<unit>(at), peak);
  const unit limit = bound_of(shares);
  sum.bound_ns.at(static_cast<std::size_t>(limit)) += time;
  if (limit != unit::unknown) add_figure(sum.roof_ns, share_of_roof(shares), time);
  constexpr double schedulers = 4;
  sum.issue_slots +=
      time * its[counter::cycles].value * schedulers * static_cast<double>(device.properties.multiprocessors);
  sum.ns += time, sum.peak_bytes += peak * time, sum.offered &= rates.offered;
}

void counted::add(const counted& more, double part) {
  if (more.empty()) return;
  sums& sum = empty() ? sums_.emplace_back() : sums_[0];
  const sums& its = more.sums_[0];
  for (std::size_t at = 0; at < sum.left_out_ns.size(); ++at) sum.left_out_ns[at] += its.left_out_ns.at(at) * part;
  for (std::size_t at = 0; at < sum.bound_ns.size(); ++at) sum.bound_ns[at] += its.bound_ns.at(at) * part;
  for (std::size_t at = 0; at < sum.amounts.size(); ++at) add_figure(sum.amounts[at], its.amounts[at], part);
  add_figure(sum.roof_ns, its.roof_ns, part);
  sum.ns += its.ns * part, sum.peak_bytes += its.peak_bytes * part, sum.issue_slots += its.issue_slots * part;
  sum.offered &= its.offered;
}

// Time without figures is taken to be like the rest, give or take a half.
std::optional<figure> counted::unless_a_guess(figure amount, double ns, double peak) const {
  const double whole = std::reduce(sums_[0].left_out_ns.begin(), sums_[0].left_out_ns.end(), sums_[0].ns);
  if (ns <= whole / 2) return std::nullopt;
  const figure rate{amount.value / ns, (amount.margin + amount.value * (1 - ns / whole) / 2) / ns};
  return is_a_guess(rate, peak) ? std::nullopt : std::optional(rate);
}

std::optional<figure> counted::rate(counter which) const {
  const auto at = static_cast<std::size_t>(which);
  if (!offers(which) || sums_[0].peak_bytes == 0) return std::nullopt;
  const sums& sum = sums_[0];
  const double peak = format::is_share(at) || which == counter::cycles ? 1 : sum.peak_bytes / sum.ns;
  return unless_a_guess(sum.amounts[which], sum.ns, peak);
}

std::optional<figure> counted::share_of(unit which) const {
  if (!offers(counter_of_unit.at(static_cast<std::size_t>(which))) || sums_[0].peak_bytes == 0) return std::nullopt;
  return unless_a_guess(share_in(sums_[0].amounts, which, peak_rate()), sums_[0].ns, 1);
}

double counted::likely_share_of(unit which) const {
  if (empty() || sums_[0].ns == 0 || sums_[0].peak_bytes == 0) return 1;
  const figure sum = share_in(sums_[0].amounts, which, peak_rate());
  return (sum.value + (share_of(which) ? 0 : sum.margin)) / sums_[0].ns;
}

std::optional<figure> counted::share_at_roof() const {
  return empty() ? std::nullopt : unless_a_guess(sums_[0].roof_ns, sums_[0].ns - sums_[0].bound_ns.back(), 1);
}

unit counted::bound() const {
  if (empty() || left_out()) return unit::unknown;
  return static_cast<unit>(std::ranges::max_element(sums_[0].bound_ns) - sums_[0].bound_ns.begin());
}

std::optional<stream::uncounted> counted::left_out() const {
  if (empty() || unless_a_guess({}, sums_[0].ns, 1)) return std::nullopt;
  const std::vector<double>& causes = sums_[0].left_out_ns;
  return static_cast<stream::uncounted>(std::ranges::max_element(causes) - causes.begin());
}

}  // namespace kernlight::topics
