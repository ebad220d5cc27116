// What is kept of one rank's steps, to be compared with the others'.
#pragma once

#include <map>
#include <vector>

#include "stats/shares.hpp"
#include "topics/steps/places.hpp"

namespace kernlight::topics {

// Ranks are compared by so many of their latest steps and collectives.
inline std::size_t most_kept(u64 ranks) {
  return ranks == 0 ? 8192 : std::clamp<std::size_t>((std::size_t{1} << 21) / ranks, 128, 32'768);
}

// One step's budget, in 40 bytes.
class step_cost {
 public:
  step_cost() = default;
  step_cost(u64 its_end, const budget& spent) : end(its_end), total_ns(static_cast<float>(spent.total())) {
    for (std::size_t at = 0; at < part_count; ++at)
      shares_.at(at) = static_cast<std::uint16_t>(stats::scaled(whole, stats::ratio(spent.ns.at(at), spent.total())));
  }

  double operator[](part which) const { return double{total_ns} * shares_.at(static_cast<std::size_t>(which)) / whole; }
  void fields(auto& visit) {
    visit(end, total_ns);
    for (std::uint16_t& each : shares_) visit(each);
  }

  u64 end = 0;  // on the wall clock
  float total_ns = 0;

 private:
  static constexpr std::uint16_t whole = 0xffff;

  std::array<std::uint16_t, part_count> shares_{};
};

// The most time first.
using place_times = std::vector<std::pair<host_place, u64>>;
inline constexpr std::size_t most_places = 32;

inline place_times largest_places(const std::map<host_place, idle_row>& all) {
  place_times ranked;
  for (const auto& [place, row] : all) ranked.emplace_back(place, row.ns);
  std::ranges::stable_sort(ranked, std::greater(), &place_times::value_type::second);
  return {ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(std::min(ranked.size(), most_places))};
}

struct rank_budget {
  std::vector<step_cost> latest;
  // Of all its steady steps, or without those of the whole run.
  budget spent;
  u64 steps = 0;
  place_times places;

  void fields(auto& visit) { visit(latest, spent, steps, places); }
};

}  // namespace kernlight::topics
