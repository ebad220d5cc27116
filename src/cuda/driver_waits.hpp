// The driver's calls in which the host waits: for the GPU, for memory, or for code to be loaded.
#pragma once

#include <optional>

#include "record/waits.hpp"

namespace kernlight::cuda {

struct driver_wait {
  // By name, so that the variants which each CUDA release adds are covered. Without a value for any other call.
  static std::optional<driver_wait> of_call(std::string_view name);
  // The driver loads a kernel's module within its first launch.
  static driver_wait of_first_launch();

  // For a call that began then, and ends now.
  void end(record::u64 start_ns) const {
    if (least_ns == 0 || record::now_ns() - start_ns >= least_ns) record::add_wait(cause, name, start_ns);
  }

  std::string_view name;  // without the suffixes of its variant
  format::wait_cause cause = format::wait_cause::synchronization;
  record::u32 least_ns = 0;  // a shorter call has not waited
};

}  // namespace kernlight::cuda
