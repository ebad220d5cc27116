// What probes measured, joined to its launch and put on the recording's clock.
#pragma once

#include "code/origin.hpp"
#include "format/value.hpp"
#include "stream/inputs.hpp"
#include "stream/names.hpp"

namespace kernlight::stream {

struct site_row {
  std::string kind, name;
  std::optional<std::size_t> parent;  // always an earlier site
  code::source_line at;
  u64 moved_out = 0, moved_in = 0;
};

struct probed_kernel {
  u64 id = 0;
  std::string name;         // readable
  format::value described;  // docs/format.md lists the members
  std::vector<site_row> sites;
  bool shifts_time = false;
};

struct site_total {
  u64 count = 0, cycles = 0;
};

// One unit of warps in one launch, or the sum of several.
struct track {
  struct span {
    std::size_t site;
    u64 start, cycles;  // from the track's start
  };

  std::shared_ptr<const probed_kernel> kernel;
  const format::kernel* launch = nullptr;  // null without CUPTI
  u64 device = 0, grid_id = 0, cta = 0, warp = 0, sm = 0;
  u64 summed = 0;  // unless it is 0, it stands for so many tracks, and has no CTA, warp or SM
  u64 start = 0, cycles = 0, probe_cycles = 0;
  double cycles_per_ns = 1;
  std::vector<span> spans;         // none if it only kept sums
  std::vector<site_total> totals;  // for each site
  u64 lost = 0;                    // events that were overwritten or dropped, or whose other half was

  [[nodiscard]] u64 count() const { return std::max<u64>(summed, 1); }
  [[nodiscard]] u64 time_at(u64 cycle) const {
    return start + static_cast<u64>(std::min(static_cast<double>(cycle) / cycles_per_ns, 0x1p62));
  }
};

// An empty name stands for all kernels. It reads the file three times if there are tracks, and keeps a few words for
// each launch that has some.
void for_each_track(const input& file, const std::string& kernel, const std::function<void(const track&)>& visit);

}  // namespace kernlight::stream
