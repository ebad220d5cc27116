#pragma once

#include <deque>
#include <vector>

#include "ptx/wire.hpp"

namespace kernlight::cuda {

// Tells the launches of one kernel with probes apart, and chooses those that keep a track for each warp: the first
// three, and then the 8th, the 64th and so on.
class launch_thinner {
 public:
  struct verdict {
    std::uint64_t launch;  // counts from 1
    bool is_kept, is_first_track;
  };

  verdict judge(const ptx::wire::header& track);

 private:
  struct recent_launch {
    std::uint64_t grid_id, number;
    bool is_kept;
    std::vector<std::uint32_t> warps_seen;  // a bit for each, by CTA
  };

  std::deque<recent_launch> recent_;  // the newest first
  std::uint64_t launches_ = 0, kept_tracks_ = 0;
};

}  // namespace kernlight::cuda
