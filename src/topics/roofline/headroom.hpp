// How far a kernel is from its roof, which is what advice on it can gain.
#pragma once

#include "topics/summary.hpp"

namespace kernlight::topics {

// The likely share of each unit.
struct unit_shares : std::array<double, unit_count> {
  explicit unit_shares(const counted& work);
  double& operator[](unit which) { return at(static_cast<std::size_t>(which)); }
  [[nodiscard]] double fullest() const { return *std::ranges::max_element(*this); }
};

// What those launches would save if the units were as full as `after`, until one reached its roof. 0 if one has.
u64 gain_of(const launch_group& group, const unit_shares& after);

// What a fix takes off the units.
enum class relief : std::uint8_t {
  waiting,  // nothing: it only helps where no unit bounds the kernel
  spread,   // nothing, but more SMs take part
  width,    // accesses to L1
  spills    // traffic in all memories, down to that of its tensors
};

struct headroom {
  u64 ns = 0;  // of its `advised_ns`. Without counters it is only the most that it can be
  bool is_counted = false;
  // Without counters: the share of a peak that its metrics say, or else that its tensors take at least.
  std::optional<double> declared, by_tensors;

  // A kernel may read its tensors twice and then write them.
  [[nodiscard]] bool may_be_at_roof() const { return !declared && 3 * by_tensors.value_or(0) >= roof_share; }
  // For a fix that is estimated to save that much where there are no counters.
  [[nodiscard]] u64 stake(u64 estimate_ns) const { return is_counted ? ns : std::min(ns, estimate_ns); }
};

headroom headroom_of(const summary& all, const kernel_row& kernel, relief fix);
// For a stall or wait that takes so much of the kernel's time.
u64 stake_of_wait(const summary& all, const kernel_row& kernel, u64 waiting_ns, bool is_for_memory);

}  // namespace kernlight::topics
