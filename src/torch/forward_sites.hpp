#pragma once

#include <array>
#include <atomic>

#include "format/limits.hpp"
#include "record/clock.hpp"

namespace kernlight::torch {

// The site of the operator that made each of the newest nodes of autograd. A node is known by the thread that made it
// and by its number on that thread. Operators that make none have the number of the next, and come before its own.
class forward_sites {
 public:
  using u32 = record::u32;
  using u64 = record::u64;

  void remember(u64 thread, u64 sequence, u32 site) {
    slot_of(thread, sequence).store(tag_of(thread, sequence) | site, std::memory_order_release);
  }

  // 0 if it is not known.
  u32 find(u64 thread, u64 sequence) {
    const u64 held = slot_of(thread, sequence).load(std::memory_order_acquire);
    return (held & ~site_bits) == tag_of(thread, sequence) ? static_cast<u32>(held & site_bits) : 0;
  }

 private:
  static constexpr u64 site_bits = format::max_names - 1;

  static u64 tag_of(u64 thread, u64 sequence) { return thread << 48 ^ sequence * format::max_names; }
  std::atomic<u64>& slot_of(u64 thread, u64 sequence) { return slots_[(sequence + thread * 162'013) % slots_.size()]; }

  std::array<std::atomic<u64>, 1U << 18> slots_{};
};

}  // namespace kernlight::torch
