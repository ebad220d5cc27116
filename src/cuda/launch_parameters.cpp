#include "cuda/launch_parameters.hpp"

#include <cupti.h>

namespace kernlight::cuda {
namespace {

launch_metadata with_shape(const char* name, CUfunction function, const auto& shape) {
  return {.name = name == nullptr ? "" : name,
          .function = reinterpret_cast<std::uintptr_t>(function),
          .stream = reinterpret_cast<std::uintptr_t>(shape.hStream),
          .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
          .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
          .dynamic_shared_bytes = shape.sharedMemBytes};
}

}  // namespace

// A call's variant for per-thread streams has the same parameters.
launch_metadata describe_launch(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz: {
      const auto& given = *static_cast<const cuLaunchKernel_params*>(call.functionParams);
      return with_shape(call.symbolName, given.f, given);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz: {
      const auto& given = *static_cast<const cuLaunchCooperativeKernel_params*>(call.functionParams);
      return with_shape(call.symbolName, given.f, given);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz: {
      const auto& given = *static_cast<const cuLaunchKernelEx_params*>(call.functionParams);
      return with_shape(call.symbolName, given.f, given.config != nullptr ? *given.config : CUlaunchConfig{});
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz: {
      const auto& given = *static_cast<const cuGraphLaunch_params*>(call.functionParams);
      return {.stream = reinterpret_cast<std::uintptr_t>(given.hStream)};
    }
    default: return {.name = call.symbolName == nullptr ? "" : call.symbolName};
  }
}

}  // namespace kernlight::cuda
