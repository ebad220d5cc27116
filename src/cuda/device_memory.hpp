// Asks the driver how full a device is.
#pragma once

#include <optional>

#include "record/memory_log.hpp"

namespace kernlight::cuda {

// The share of a device that PyTorch's allocator may take. A negative device stands for all that have no share.
void set_memory_fraction(int device, double fraction);

// Both ask through the thread's current context, and do nothing if that is another device's. The first asks only a few
// times a second. The second is for a failure, and also asks NVML what this process holds.
void read_memory_if_due(unsigned device);
std::optional<record::memory_event> read_memory_closely(unsigned device);

// That of the thread's current context.
std::optional<unsigned> current_device();

}  // namespace kernlight::cuda
