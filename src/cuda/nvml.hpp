// NVML, loaded at run time. Nothing here throws: what it cannot say is 0, or nothing.
#pragma once

#include <optional>

#include "format/records.hpp"

namespace kernlight::cuda {

// Both take CUDA's number for a device, and need no context.
std::optional<format::device_reading> read_sensors(unsigned device);
format::u64 bytes_of_this_process(unsigned device);

}  // namespace kernlight::cuda
