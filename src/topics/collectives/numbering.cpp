#include "topics/collectives/numbering.hpp"

#include "stats/quantile.hpp"

namespace kernlight::topics {
namespace {

struct number_fit {
  u64 offset;
  double shift_ns, spread_ns;  // of the differences between their ends
};

std::optional<number_fit> try_offset(const channel_member& first, const call_series& other, u64 offset,
                                     const call_tables& tables) {
  constexpr std::size_t most_tried = 64;
  const std::size_t stride = other.latest.size() / most_tried + 1;
  std::vector<double> differences;
  for (std::size_t at = 0; at < other.latest.size(); at += stride) {
    const timed_call &own = other.latest[at], *theirs = first.find(own.number + offset);
    if (theirs == nullptr) continue;
    if (!tables.calls[own.call].agrees_with(tables.calls[theirs->call])) return std::nullopt;
    differences.push_back(stats::difference(theirs->end(), own.end()));
  }
  const std::size_t fewer = std::min(other.latest.size(), first.series->latest.size());
  if (differences.size() * stride < std::max(std::min<std::size_t>(fewer, 3), fewer / 2)) return std::nullopt;
  const auto [shift, spread] = stats::middle_and_spread(differences, 75);
  return number_fit{offset, std::abs(shift), spread};
}

std::optional<u64> find_offset(const channel& its, const call_series& other, const call_tables& tables) {
  const channel_member& first = its.members[0];
  if (first.series->latest.empty() || other.latest.empty()) return 0;
  const timed_call& middle = other.latest[other.latest.size() / 2];
  const auto apart = [&](const timed_call& each) { return std::abs(stats::difference(each.end(), middle.end())); };
  const u64 by_wall_clocks = std::ranges::min(first.series->latest, {}, apart).number - middle.number;

  constexpr u64 reach = 16;
  std::vector<number_fit> fits;
  for (u64 step = 0; step <= 2 * reach + 1; ++step) {
    const u64 offset = step <= 2 * reach ? by_wall_clocks - reach + step : 0;
    if (const auto fit = try_offset(first, other, offset, tables)) fits.push_back(*fit);
  }
  if (fits.empty()) return std::nullopt;
  // A message may have left long before it is received, so its ends say little.
  const bool count_alike = fits.back().offset == 0 && first.series->last_finished == other.last_finished;
  if (its.is_of_messages && count_alike) return 0;
  if (its.hosts > 1) {
    constexpr double jitter_ns = 2000;
    const double limit = 4 * std::ranges::min(fits, {}, &number_fit::spread_ns).spread_ns + jitter_ns;
    if (count_alike && fits.back().spread_ns <= limit) return 0;
    std::erase_if(fits, [&](const number_fit& each) { return each.spread_ns > limit; });
  }
  return std::ranges::min(fits, {}, &number_fit::shift_ns).offset;
}

}  // namespace

void line_up_numbers(channel& its, const call_tables& tables) {
  std::vector<channel_member> fitting = {its.members[0]};
  for (const channel_member& each : std::span(its.members).subspan(1)) {
    const bool is_counted = each.series->is_counted || fitting[0].series->is_counted;
    if (const auto offset = is_counted ? find_offset(its, *each.series, tables) : 0)
      fitting.push_back({each.file, each.series, *offset});
  }
  its.members = std::move(fitting);
}

}  // namespace kernlight::topics
