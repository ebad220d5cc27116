#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace kernlight::stats {

// Durations, in bounded memory. Count, total and extremes are exact. Percentiles are exact up to `exact_samples`
// values, and within 0.4% beyond, where the values move into 128 buckets for each power of two.
class distribution {
 public:
  using u64 = std::uint64_t;
  static constexpr std::size_t exact_samples = 2048;

  [[gnu::always_inline]] void add(u64 value) {
    total_ += value;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
    if (++count_ <= exact_samples) {
      samples_.push_back(value);
    } else if (const std::size_t at = bucket_of(value) - first_bucket_; at < buckets_.size()) [[likely]] {
      ++buckets_[at];
    } else {
      add_to_buckets(value, 1);
    }
  }
  // Values of which only the sum is known. There are no extremes or percentiles from then on.
  void add_sum(u64 count, u64 total) {
    summed_ += count;
    total_ += total;
  }
  void merge(const distribution& other);

  [[nodiscard]] u64 count() const { return count_ + summed_; }
  [[nodiscard]] std::optional<u64> total() const { return if_any(total_); }
  [[nodiscard]] std::optional<u64> min() const { return if_known(min_); }
  [[nodiscard]] std::optional<u64> max() const { return if_known(max_); }
  [[nodiscard]] std::optional<u64> mean() const { return if_any(total_ / std::max<u64>(count(), 1)); }

  // The smallest value that at least `percent` of all do not exceed.
  [[nodiscard]] std::optional<u64> percentile(unsigned percent) const;
  // Bins of equal width on a logarithmic scale: where each starts, and its count.
  [[nodiscard]] std::vector<std::pair<u64, u64>> histogram(std::size_t bins) const;

  void fields(auto& visit) { visit(count_, summed_, total_, min_, max_, samples_, buckets_, first_bucket_); }

 private:
  static constexpr unsigned fraction_bits = 7;

  // Values below 256 have a bucket each.
  static std::size_t bucket_of(u64 value) {
    const auto shift = static_cast<unsigned>(std::bit_width(value >> (fraction_bits + 1)));
    return (std::size_t{shift} << fraction_bits) + (value >> shift);
  }
  static u64 middle_of(std::size_t bucket);

  [[nodiscard]] std::optional<u64> if_any(u64 value) const {
    return count() == 0 ? std::nullopt : std::optional(value);
  }
  [[nodiscard]] std::optional<u64> if_known(u64 value) const { return summed_ > 0 ? std::nullopt : if_any(value); }
  void add_to_buckets(u64 value, u64 times);

  u64 count_ = 0, summed_ = 0, total_ = 0, min_ = ~u64{0}, max_ = 0;
  std::vector<u64> samples_, buckets_;
  std::size_t first_bucket_ = 0;
};

}  // namespace kernlight::stats
