// Achieved flops and bytes in a second, against what the device can do.
#pragma once

#include "topics/kernels/kernels.hpp"

namespace kernlight::topics {

struct rate_row {
  std::optional<double> flops_per_s, bytes_per_s;
  std::optional<double> share_of_peak_flops, share_of_peak_bytes;
};

struct rates {
  static constexpr auto name = "rates";

  static void describe(const question& asked, report::section& into);
};

// In a second. 0 is unknown.
double peak_flops(const stream::device_facts& device, unsigned bits);
double peak_bytes(const stream::device_facts& device);

// From the metrics `flops`, `flops8` to `flops64`, and `bytes`. Nothing if there are none, or no time.
std::optional<rate_row> rates_of(const summary& all, const format::metric_map& amounts, u64 gpu_ns);
std::optional<rate_row> rates_of(const summary& all, const kernel_row& kernel);

// The cell "rates", if there are any.
void add_rates(report::row& out, const std::optional<rate_row>& its);

}  // namespace kernlight::topics
