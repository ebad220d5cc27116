#include "cuda/launch_parameters.hpp"

#include <cupti.h>

namespace kernlight::cuda {
namespace {

launch_metadata with_shape(const char* name, CUfunction function, const auto& shape) {
  return {.name = name,
          .function = reinterpret_cast<std::uintptr_t>(function),
          .stream = reinterpret_cast<std::uintptr_t>(shape.hStream),
          .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
          .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
          .dynamic_shared_bytes = shape.sharedMemBytes};
}

// A call's variant for per-thread streams has the same parameters. Another call gives `otherwise`.
template <class Result>
Result with_parameters(CUpti_CallbackId id, const void* parameters, Result otherwise, const auto& use) {
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz: {
      const auto& given = *static_cast<const cuLaunchKernel_params*>(parameters);
      return use(given.f, given);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz: {
      const auto& given = *static_cast<const cuLaunchCooperativeKernel_params*>(parameters);
      return use(given.f, given);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz: {
      const auto& given = *static_cast<const cuLaunchKernelEx_params*>(parameters);
      return given.config != nullptr ? use(given.f, *given.config) : use(given.f, CUlaunchConfig{});
    }
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch:
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz:
      return use(nullptr,
                 cuLaunchKernel_params{.hStream = static_cast<const cuGraphLaunch_params*>(parameters)->hStream});
    default: return otherwise;
  }
}

bool takes_null_as_per_thread(CUpti_CallbackId id) {
  return id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz || id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz ||
         id == CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz ||
         id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz;
}

}  // namespace

launch_metadata describe_launch(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const bool is_graph = id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch || id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz;
  const char* name = is_graph || call.symbolName == nullptr ? "" : call.symbolName;
  return with_parameters(id, call.functionParams, launch_metadata{.name = name},
                         [&](CUfunction function, const auto& shape) {
                           return is_graph ? launch_metadata{.stream = reinterpret_cast<std::uintptr_t>(shape.hStream)}
                                           : with_shape(name, function, shape);
                         });
}

std::uint64_t ctas_of(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  return with_parameters(id, call.functionParams, std::uint64_t{0}, [](CUfunction /*unused*/, const auto& shape) {
    const std::uint64_t ctas = std::uint64_t{shape.gridDimX} * shape.gridDimY * shape.gridDimZ;
    return ctas == 0 ? ~std::uint64_t{0} : ctas;
  });
}

std::optional<launch_stream> stream_of(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  return with_parameters(
      id, call.functionParams, std::optional<launch_stream>(), [id](CUfunction /*unused*/, const auto& shape) {
        const bool is_per_thread =
            shape.hStream == nullptr ? takes_null_as_per_thread(id) : shape.hStream == CU_STREAM_PER_THREAD;
        return std::optional<launch_stream>({shape.hStream, is_per_thread});
      });
}

}  // namespace kernlight::cuda
