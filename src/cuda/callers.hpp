// Whose native code has called CUDA.
#pragma once

#include "record/clock.hpp"

namespace kernlight::cuda {

struct native_caller {
  record::u32 frames = 0;  // a path of the innermost few outside CUDA, or 0
  bool is_caching_allocator = false;
};

// Call it within one of CUPTI's callbacks. The first time from each place, it unwinds the stack and reads symbols.
native_caller caller_of_cuda();

}  // namespace kernlight::cuda
