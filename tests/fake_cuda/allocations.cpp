// The program's own allocations. Nothing is behind their addresses.
#include "fake_cuda.hpp"
#include "state.hpp"

namespace fake {
namespace {

constexpr std::uint64_t device_bytes = 10'000'000'000;

struct address_space {
  std::map<std::uint64_t, std::uint64_t> blocks;
  std::uint64_t used = 0, next = std::uint64_t{1} << 40;
};
address_space& space = *new address_space;

void call_with(CUpti_CallbackId id, const void* parameters, const std::function<CUresult()>& body) {
  cuInit(0);
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.functionParams = parameters;
  data.functionReturnValue = &result;
  data.context = the_context();
  data.callbackSite = CUPTI_API_ENTER;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  {
    const std::lock_guard lock(mutex);
    result = body();
  }
  data.callbackSite = CUPTI_API_EXIT;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

}  // namespace
}  // namespace fake

using fake::space;

std::uint64_t fake_malloc(std::uint64_t bytes) {
  CUdeviceptr address = 0;
  const cuMemAlloc_v2_params parameters{&address, bytes};
  fake::call_with(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, &parameters, [&] {
    if (bytes > fake::device_bytes - space.used) return CUDA_ERROR_OUT_OF_MEMORY;
    space.blocks[address = space.next] = bytes;
    space.next += bytes, space.used += bytes;
    return CUDA_SUCCESS;
  });
  return address;
}

void fake_free(std::uint64_t address) {
  const cuMemFree_v2_params parameters{address};
  fake::call_with(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &parameters, [&] {
    if (const auto gone = space.blocks.extract(address)) space.used -= gone.mapped();
    return CUDA_SUCCESS;
  });
}

void fake_occupy(std::uint64_t bytes) {
  const std::lock_guard lock(fake::mutex);
  space.used += bytes;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const std::lock_guard lock(fake::mutex);
  *free = fake::device_bytes - space.used, *total = fake::device_bytes;
  return CUDA_SUCCESS;
}
