// Sources that each give something at a rate of their own, and samples that hold what several gave.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace kernlight::stats {

class mixture {
 public:
  struct part {
    std::uint32_t source;
    float time;      // for which it gave to the sample
    bool continues;  // the same turn of that source was also in the sample before
  };
  struct estimate {
    double rate = 0, margin = 0;  // at 95% confidence
  };

  // Each source at most once.
  void add_sample(std::span<const part> parts);
  // After the last sample. Its time grows with the cube of the number of sources.
  void finish(std::size_t sources);
  // For each source, from an amount for each sample. A source that the samples cannot tell from others gets a wide
  // margin, and one that is in none gets 0 for both.
  [[nodiscard]] std::vector<estimate> rates(std::span<const double> amounts) const;

 private:
  [[nodiscard]] std::span<const part> parts_of(std::size_t sample) const {
    return {parts_.data() + ends_[sample], ends_[sample + 1] - ends_[sample]};
  }
  [[nodiscard]] double expected(std::size_t sample, const std::vector<double>& rates) const;
  [[nodiscard]] std::vector<double> fit(std::span<const double> amounts) const;
  [[nodiscard]] std::vector<double> share_out(std::span<const double> amounts, std::vector<double> rates) const;

  std::vector<part> parts_;
  std::vector<std::size_t> ends_{0};
  std::vector<double> times_, squares_;  // sums for each source
  // The inverse of the Cholesky factor of the normal equations, by rows up to the diagonal.
  std::vector<std::vector<double>> inverse_;
  std::vector<double> variances_;  // of each rate, for a unit of noise
};

}  // namespace kernlight::stats
