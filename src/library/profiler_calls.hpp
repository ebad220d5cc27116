#pragma once

namespace kernlight::detail {

// Has cudaProfilerStart and cudaProfilerStop call `tell`, in the libraries that are loaded now. CUDA must be starting,
// or have started.
//
// CUPTI could show these calls, but only while it is attached and costs. So this changes the pointers to the driver's
// two functions that each copy of CUDA's runtime keeps.
void watch_profiler_calls(void (*tell)(bool starts));

}  // namespace kernlight::detail
