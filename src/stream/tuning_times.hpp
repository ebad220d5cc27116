// When cuDNN and XLA time their candidates. Unlike Triton's and Inductor's, those launches carry no mark.
#pragma once

#include "stream/inputs.hpp"
#include "stream/sites.hpp"

namespace kernlight::stream {

class tuning_times {
 public:
  // cuDNN waits for the GPU before and after each candidate, which a convolution otherwise never does.
  void add(const format::host_wait& wait, const site& at);
  // XLA runs kernels of its own around each.
  static bool is_marker(std::string_view kernel);
  void add_marker(u64 launched_at) { extend({{launched_at, launched_at}}, 100'000'000); }

  [[nodiscard]] bool empty() const { return stretches_.empty(); }
  [[nodiscard]] bool has(u64 time, const site& at) const;

 private:
  struct stretch {
    time_range time;
    u64 op = 0;  // the site of the convolution. 0: all work counts
  };

  void extend(stretch seen, u64 longest_gap_ns);

  std::vector<stretch> stretches_;  // in the order of their starts
};

}  // namespace kernlight::stream
