#include "cuda/counter_access.hpp"

#include <fmt/format.h>

namespace kernlight::cuda {

void check_sampling(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  cupti().result_name(result, &name);
  const auto fail = [&](std::string_view cause, std::string_view remedy) {
    throw unavailable(fmt::format("{} ({}). {}.", cause, name, remedy));
  };
  switch (result) {
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return fail("the driver allows GPU counters only for administrators",
                  "Run as root, give the container CAP_SYS_ADMIN, or load the driver with "
                  "NVreg_RestrictProfilingToAdminUsers=0");
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_INVALID_DEVICE:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      return fail("this GPU, or the way it is shared, does not support it", "Use probes instead, with --mode auto");
    case CUPTI_ERROR_OUT_OF_MEMORY: return fail("there is too little memory for its buffer", "Raise the interval");
    default:
      return fail("the GPU's counters are not to be had, most likely because another tool or process holds them",
                  "Stop Nsight Compute, DCGM's profiling and other sampling processes on this GPU, or use --mode auto");
  }
}

}  // namespace kernlight::cuda
