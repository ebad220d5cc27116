#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace kernlight::stats {

// How far a sum over sampled steps may lie from what as many mean steps have, with 95% confidence.
class margin {
 public:
  margin() = default;
  // Of each burst: its sum, and its number of steps. The steps of one burst are alike, so bursts are the sample.
  // `sampled_share` is of all steps, or 0 if that is not known.
  margin(std::span<const std::uint64_t> sums, std::span<const std::uint64_t> steps, double sampled_share);

  void operator+=(const margin& more) { square_ += more.square_; }
  // Nothing if there was only one burst.
  [[nodiscard]] std::optional<std::uint64_t> divided_by(std::uint64_t steps) const;
  void fields(auto& visit) { visit(square_); }

 private:
  double square_ = 0;
};

}  // namespace kernlight::stats
