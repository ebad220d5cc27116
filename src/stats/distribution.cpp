#include "stats/distribution.hpp"

#include <cmath>
#include <utility>

namespace kernlight::stats {

using u64 = std::uint64_t;

u64 distribution::middle_of(std::size_t bucket) {
  const std::size_t shift = std::max<std::size_t>(bucket >> fraction_bits, 1) - 1;
  return ((bucket - (shift << fraction_bits)) << shift) + ((u64{1} << shift) >> 1);
}

void distribution::add_to_buckets(u64 value, u64 times) {
  if (buckets_.empty()) [[unlikely]] {
    first_bucket_ = bucket_of(min_);
    buckets_.resize(bucket_of(max_) - first_bucket_ + 1);
    for (const u64 sample : std::exchange(samples_, {})) ++buckets_[bucket_of(sample) - first_bucket_];
  }
  const std::size_t bucket = bucket_of(value);
  if (bucket < first_bucket_) {
    buckets_.insert(buckets_.begin(), first_bucket_ - bucket, 0);
    first_bucket_ = bucket;
  }
  if (bucket - first_bucket_ >= buckets_.size()) buckets_.resize(bucket - first_bucket_ + 1);
  buckets_[bucket - first_bucket_] += times;
}

void distribution::merge(const distribution& other) {
  const u64 total = total_ + other.total_;
  for (const u64 sample : other.samples_) add(sample);
  total_ = total;
  summed_ += other.summed_;
  if (other.buckets_.empty()) return;
  count_ += other.count_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  for (std::size_t at = 0; at < other.buckets_.size(); ++at) {
    add_to_buckets(middle_of(other.first_bucket_ + at), other.buckets_[at]);
  }
}

std::vector<std::pair<u64, u64>> distribution::histogram(std::size_t bins) const {
  if (!max()) return {};
  const auto logarithm = [](u64 value) { return std::log1p(static_cast<double>(value)); };
  const double width = std::max(1e-9, logarithm(max_) - logarithm(min_)) / static_cast<double>(bins);
  std::vector<std::pair<u64, u64>> all(bins);
  for (std::size_t at = 0; at < bins; ++at)
    all[at].first =
        static_cast<u64>(std::min(0x1p63, std::expm1(logarithm(min_) + width * static_cast<double>(at)) + 0.5));
  const auto count_in = [&](u64 value, u64 times) {
    const double bin = (logarithm(std::clamp(value, min_, max_)) - logarithm(min_)) / width;
    all[std::min(bins - 1, static_cast<std::size_t>(bin))].second += times;
  };
  for (const u64 sample : samples_) count_in(sample, 1);
  for (std::size_t at = 0; at < buckets_.size(); ++at) count_in(middle_of(first_bucket_ + at), buckets_[at]);
  return all;
}

std::optional<u64> distribution::percentile(unsigned percent) const {
  if (count_ == 0 || summed_ > 0) return std::nullopt;
  const u64 rank = std::max<u64>(1, (count_ * percent + 99) / 100);
  if (buckets_.empty()) {
    std::vector<u64> sorted = samples_;
    std::sort(sorted.begin(), sorted.end());
    return sorted[rank - 1];
  }
  std::size_t at = 0;
  for (u64 seen = buckets_[0]; seen < rank;) seen += buckets_[++at];
  return std::clamp(middle_of(first_bucket_ + at), min_, max_);
}

}  // namespace kernlight::stats
