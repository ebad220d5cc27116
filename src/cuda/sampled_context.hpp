#pragma once

#include <cupti_pcsampling.h>

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "cuda/libraries.hpp"

namespace kernlight::cuda {

// CUPTI's PC sampling in one context. One thread at a time may use it. Its members throw `unavailable`.
class sampled_context {
 public:
  struct stall {
    std::uint64_t cubin, offset, count;
    std::uint32_t function, reason;  // ids of names
    std::uint32_t correlation;       // 0 unless kernels are serialized
  };
  using reader = std::function<void(const stall&)>;

  sampled_context(CUcontext context, bool serialized);
  sampled_context(const sampled_context&) = delete;
  sampled_context& operator=(const sampled_context&) = delete;

  // It samples every 2^exponent cycles.
  void enable(unsigned exponent);
  // False if the hardware's buffer has overflowed. Nothing more comes then, until it is disabled and enabled again.
  bool drain(const reader& to);
  void disable(const reader& to) noexcept;

  [[nodiscard]] CUcontext context() const { return context_; }
  [[nodiscard]] std::uint64_t device() const { return device_; }
  [[nodiscard]] std::uint64_t multiprocessors() const { return static_cast<std::uint64_t>(multiprocessors_); }
  [[nodiscard]] unsigned exponent() const { return exponent_; }

  // How samples name a cubin.
  static std::uint64_t checksum_of(std::string_view cubin);

  // Whether CUPTI has put many samples down to the driver's own kernels, for which it gives no place.
  [[nodiscard]] bool has_many_unplaced() const {
    return unplaced_samples_ > std::max<std::uint64_t>(16, all_samples_ / 20);
  }

 private:
  struct buffer {
    void allocate(std::size_t reasons);

    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> places;
    std::vector<CUpti_PCSamplingStallReason> counts;
  };

  void start(bool serialized);
  void configure(bool serialized);
  void read(const buffer& from, const reader& to);

  CUcontext context_;
  std::uint64_t all_samples_ = 0, unplaced_samples_ = 0;
  bool serialized_, enabled_ = false, started_ = false;
  std::uint64_t device_ = 0;
  int multiprocessors_ = 0;
  unsigned exponent_ = 0;
  std::map<std::uint32_t, std::uint32_t> reasons_;  // from CUPTI's index to a name
  // CUPTI's threads write to the first at any time, so it is read only after they have ended.
  buffer cuptis_, ours_;
};

}  // namespace kernlight::cuda
