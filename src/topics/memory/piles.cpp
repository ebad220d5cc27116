#include "topics/memory/piles.hpp"

#include "text/scan.hpp"

namespace kernlight::topics {

void rising::add(std::int64_t change, u64 compared) {
  net_ += change;
  highest_ = std::max(highest_, net_);
  if (change > 0) first_ = rises_++ == 0 ? compared : first_, last_ = compared;
  if (change >= 0 || net_ > highest_ / 2) return;
  fell_from_ = std::max({fell_from_, highest_, -change});
  net_ = highest_ = 0, rises_ = 0;
}

bool rising::goes_on(u64 least_rises, u64 compared) const {
  return rises_ >= least_rises && net_ > 2 * fell_from_ && compared - last_ <= 2 * (last_ - first_) / (rises_ - 1);
}

void pile_finder::add(pile& to, std::int64_t blocks, std::int64_t bytes, bool is_change) {
  to.blocks += blocks, to.bytes += bytes;
  if (!is_change) return;
  to.new_blocks += blocks, to.new_bytes += bytes;
  if (!std::exchange(to.is_touched, true)) touched_.push_back(&to);
}

void pile_finder::lose_track() {
  has_gaps_ = has_gaps_ || compared_ > 0;
  has_baseline_ = false;
}

void pile_finder::end_step(u64 index, u64 level) {
  compared_ += has_baseline_ ? 1 : 0;
  for (pile* each : touched_) {
    const std::int64_t blocks = std::exchange(each->new_blocks, 0), bytes = std::exchange(each->new_bytes, 0);
    each->is_touched = false;
    if (!has_baseline_) continue;
    each->by_blocks.add(blocks, compared_), each->by_bytes.add(bytes, compared_);
    if (each->by_bytes.has_just_begun(compared_)) each->first_step = index, each->first_level = latest_level_;
  }
  touched_.clear();
  latest_step_ = index, latest_level_ = level, has_baseline_ = true;
}

std::optional<memory_growth> pile_finder::growth(u64 least_rises, origin_places& places) const {
  constexpr u64 id_bits = (1U << 24) - 1;
  std::map<block_origin, const pile*> growing;
  bool piles_up = false;
  for (const auto& [key, each] : piles_) {
    if (!each.by_bytes.goes_on(least_rises, compared_)) continue;
    // What is cleared between bursts is not seen to go, so the total must have risen too.
    const u64 expected = each.by_bytes.per_step(compared_) * (latest_step_ - each.first_step + 1);
    if (has_gaps_ && latest_level_ < each.first_level + expected / 2) continue;
    growing[{static_cast<std::uint32_t>(key & id_bits), static_cast<std::uint32_t>(key >> 24 & id_bits),
             static_cast<format::allocator>(key >> 48)}] = &each;
    piles_up = piles_up || each.by_blocks.goes_on(least_rises, compared_);
  }
  memory_growth sum{.first_step = latest_step_, .last_step = latest_step_, .piles_up = piles_up};
  std::map<memory_place, u64> by_place;
  for (const auto& [origin, each] : growing) {
    if (piles_up && !each->by_blocks.goes_on(least_rises, compared_)) continue;
    const u64 step_bytes = each->by_bytes.per_step(compared_);
    sum.step_bytes += step_bytes, sum.from = origin.from;
    sum.bytes += has_gaps_ ? step_bytes * (latest_step_ - each->first_step + 1) : static_cast<u64>(each->bytes);
    sum.first_step = std::min(sum.first_step, each->first_step);
    const memory_place place = places(origin);
    by_place[place] += step_bytes;
    if (each->keeps_loss || (!sum.keeps_loss && text::has_any(place.what, "loss entropy"))) sum.loss = place;
    sum.keeps_loss = sum.keeps_loss || each->keeps_loss;
  }
  if (sum.step_bytes == 0) return std::nullopt;
  const auto most = std::ranges::max_element(by_place, {}, [](const auto& each) { return each.second; });
  std::tie(sum.place, sum.own_step_bytes) = *most;
  return sum;
}

}  // namespace kernlight::topics
