// Takes collectives from the NVTX ranges that NCCL puts around its calls, if they name their communicator.
#pragma once

#include "cuda/nvtx_events.hpp"

namespace kernlight::cuda {

// Call them also when no session is active, because a collective's number is its place among all of its communicator.
// Both throw std::bad_alloc.
void begin_nccl_range(const nvtx_event& event);
void end_nccl_range(record::metrics values);

}  // namespace kernlight::cuda
