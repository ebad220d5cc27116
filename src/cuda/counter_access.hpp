// PC sampling and PM sampling need the same hardware and the same rights.
#pragma once

#include "cuda/libraries.hpp"

namespace kernlight::cuda {

// Throws `unavailable` unless `result` is success.
void check_sampling(CUptiResult result);

}  // namespace kernlight::cuda
