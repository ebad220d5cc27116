// One kernel's cycles by scope and by wait, and what the probes cost it.
#pragma once

#include "stream/tracks.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

// The mean of some cycles for each warp or CTA number.
class means_by_number {
 public:
  struct extreme {
    u64 number = 0, cycles = 0;
  };

  void add(u64 number, u64 cycles);
  [[nodiscard]] std::vector<extreme> all() const;
  [[nodiscard]] std::pair<extreme, extreme> range() const;

 private:
  std::vector<stream::site_total> sums_;
};

struct site_summary : stream::site_total {
  stats::distribution of_tracks;
  means_by_number by_warp, by_cta;
};

template <class T>
struct clean_and_probed {
  std::optional<T> clean, probed;
};

struct probe_summary {
  std::shared_ptr<const stream::probed_kernel> kernel;
  u64 launches = 0, tracks = 0, lost = 0;
  u64 cycles = 0, ns = 0;  // of all tracks together
  stats::distribution probe_cycles;
  std::vector<site_summary> sites;
  clean_and_probed<u64> registers, spills, shared_bytes, resident_blocks;
  // Medians, of launches with the same grid and arguments.
  clean_and_probed<u64> launch_ns;
};

// One for each compilation with probes. An empty name stands for all kernels.
std::vector<probe_summary> summarize_probes(const summary& from, const std::string& kernel);

// In the order of a walk through the tree of scopes.
std::vector<std::size_t> sites_in_order(const stream::probed_kernel& kernel);

}  // namespace kernlight::topics
