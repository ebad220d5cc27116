#pragma once

#include "library/runtime.hpp"

namespace kernlight::detail {

// `the_runtime()` without the call, for use inside the library.
extern runtime& shared_runtime;

}  // namespace kernlight::detail
