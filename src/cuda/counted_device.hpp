#pragma once

#include <memory>
#include <vector>

#include "format/records.hpp"

namespace kernlight::cuda {

// CUPTI's PM sampling on one device, whose counters it holds for as long as it lives. One thread at a time may use it.
// All but the destructor throw `unavailable`.
class counted_device {
 public:
  // To decode one takes 0.1 ms and 60 kB, and to evaluate it as long again.
  static constexpr std::size_t most_samples = 384;

  counted_device(unsigned device, format::u64 interval_ns);
  ~counted_device();
  counted_device(const counted_device&) = delete;
  counted_device& operator=(const counted_device&) = delete;

  void start();
  // The first samples since `start`. None if it was stopped so late that the hardware's buffer has overflowed.
  std::vector<format::counter_sample> stop();

  [[nodiscard]] format::u64 interval_ns() const { return interval_ns_; }

 private:
  struct session;  // CUDA's headers have its types only from 12.6 on

  format::u64 interval_ns_;
  std::unique_ptr<session> session_;
};

}  // namespace kernlight::cuda
