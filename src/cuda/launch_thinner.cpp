#include "cuda/launch_thinner.hpp"

#include <algorithm>
#include <bit>

namespace kernlight::cuda {

// Each replay of a graph's node has the same id, so a new one shows by a warp that comes again.
launch_thinner::verdict launch_thinner::judge(const ptx::wire::header& track) {
  constexpr std::size_t most_overlapping = 16, most_ctas = 1U << 20, enough_tracks = 1U << 14;
  const std::uint32_t warp = 1U << (track.warp % 32);
  auto found = std::ranges::find(recent_, track.grid_id, &recent_launch::grid_id);
  const bool is_new =
      found == recent_.end() || (track.cta < found->warps_seen.size() && (found->warps_seen[track.cta] & warp) != 0);
  if (is_new) {
    if (found != recent_.end()) recent_.erase(found);
    if (recent_.size() == most_overlapping) recent_.pop_back();
    ++launches_;
    const bool is_chosen = launches_ <= 3 || (std::has_single_bit(launches_) && std::countr_zero(launches_) % 3 == 0);
    recent_.push_front({track.grid_id, launches_, is_chosen && kept_tracks_ < enough_tracks});
    found = recent_.begin();
  }
  if (track.cta < most_ctas) {
    if (track.cta >= found->warps_seen.size()) found->warps_seen.resize(track.cta + 1);
    found->warps_seen[track.cta] |= warp;
  }
  kept_tracks_ += found->is_kept ? 1 : 0;
  return {found->number, found->is_kept, is_new};
}

}  // namespace kernlight::cuda
