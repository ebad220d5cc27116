// Records NVTX ranges as scopes. CUPTI is not involved, so this works without a GPU.
#pragma once

#include <cstdint>

namespace kernlight::cuda {

// Fills the function tables of one library that uses NVTX.
bool attach_nvtx(const void* (*get_export_table)(std::uint32_t));

// For a forked child.
void forget_nvtx_ranges();

}  // namespace kernlight::cuda
