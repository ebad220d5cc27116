// Shares the samples of the hardware's counters among the work that ran in them.
#pragma once

#include "stats/mixture.hpp"
#include "stream/context.hpp"

namespace kernlight::stream {

// Why some work has no figures.
enum class uncounted : std::uint8_t { too_few_samples, overlap, another_process };

// Of the launches that are alike: in their kernel, grid, tensors, and roughly in their time.
struct counter_rates {
  std::optional<uncounted> left_out;
  u64 offered = 0;
  // In a nanosecond. For a share, that is the share itself.
  format::by_counter<stats::mixture::estimate> of{};
};

class counter_figures {
 public:
  // It reads the file twice, and keeps an even choice of its bursts. Throws std::runtime_error as `context` does.
  explicit counter_figures(const input& file);

  // For the work at hand.
  [[nodiscard]] const counter_rates& of(const auto& work, const context& in) const {
    const auto found = by_kind_.find(kind_of(work, in));
    return found == by_kind_.end() ? unseen_ : found->second;
  }

  static u64 kind_of(const format::kernel& kernel, const context& in);
  static u64 kind_of(const format::transfer& transfer, const context& in);

  u64 sampled_ns = 0;
  u64 foreign_ns = 0;  // the part in bursts that also hold work which was not recorded

 private:
  std::unordered_map<u64, counter_rates> by_kind_;
  counter_rates unseen_{uncounted::too_few_samples};
};

}  // namespace kernlight::stream
