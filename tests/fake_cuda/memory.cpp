// The fake's memory is the host's, and all its streams are done at once. Its only modules are of kernels with probes,
// whose side of ptx/wire.hpp is played here.
#include <chrono>
#include <utility>

#include "fake_cuda.hpp"
#include "format/value_codec.hpp"
#include "ptx/wire.hpp"
#include "state.hpp"

namespace fake {
namespace {

namespace wire = kernlight::ptx::wire;
using wire::u64;

struct module {
  std::string name, table;
  wire::control control{};
};

struct memory_state {
  std::map<CUdeviceptr, std::vector<char>> blocks;
  std::map<std::string, module> modules;
  std::uintptr_t last_stream = 1000;
};
memory_state& memory = *new memory_state;

template <class T = char>
T* at(CUdeviceptr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUresult locked(auto&& body) {
  const std::lock_guard lock(mutex);
  body();
  return CUDA_SUCCESS;
}

u64 now() { return static_cast<u64>(std::chrono::steady_clock::now().time_since_epoch().count()); }

// One warp enters and leaves the first site `rounds` times, and stays for `cycles` each time. A cycle takes 1 ns.
void write_track(const module& of, u64 grid_id, wire::u32 cta, wire::u32 rounds, u64 cycles) {
  auto& pool = *at<wire::pool>(of.control.pool);
  const wire::u32 event_bytes = 2 * rounds * wire::event_bytes;
  const wire::u32 bytes =
      sizeof(wire::header) + (event_bytes + wire::cell_bytes - 1) / wire::cell_bytes * wire::cell_bytes;
  const u64 position = std::exchange(pool.head, pool.head + bytes), length = rounds * (cycles + 1), start = now();
  if (position + bytes > pool.limit) return void((pool.dropped_bytes += bytes, pool.dropped_events += 2 * rounds));
  auto* header = at<wire::header>(pool.data + (position & pool.mask));
  *header = {.tag = position ^ wire::tag_key,
             .bytes = bytes,
             .state = wire::header::closed | wire::header::last,
             .grid_id = grid_id,
             .table = kernlight::format::decode(of.table)["id"].count().value_or(0),
             .cta = cta,
             .end_ns = start + length,
             .end_cycle = length,
             .start_ns = static_cast<wire::u32>(start),
             .event_bytes = event_bytes};
  auto* event = reinterpret_cast<u64*>(header + 1);
  if (of.table.find("accumulate") != std::string::npos) {
    std::fill_n(event, event_bytes / sizeof *event, 0);
    return void((event[0] = rounds * cycles, event[1] = rounds));
  }
  for (u64 round = 0; round < rounds; ++round) {
    *event++ = round * (cycles + 1);
    *event++ = (round * (cycles + 1) + cycles) | u64{1} << 48;
  }
}

}  // namespace
}  // namespace fake

using fake::at;
using fake::locked;
using fake::memory;

void fake_probed_launch(const char* name, const char* table, std::size_t table_bytes, std::uint32_t ctas,
                        std::uint32_t rounds, std::uint64_t cycles) {
  fake::module* its = nullptr;
  locked([&] { its = &memory.modules.try_emplace(name, fake::module{name, {table, table_bytes}}).first->second; });
  fake::launch_function(name, reinterpret_cast<CUfunction>(its), rounds * (cycles + 1), [&](std::uint64_t grid_id) {
    const fake::wire::control& control = its->control;
    for (auto cta = control.first_cta; control.enabled != 0 && cta < ctas && cta <= control.last_cta; ++cta)
      write_track(*its, grid_id, cta, rounds, cycles);
  });
}

std::size_t fake_allocated_bytes() {
  std::size_t all = 0;
  locked([&] {
    for (const auto& [address, block] : memory.blocks) all += block.size();
  });
  return all;
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  if (bytesize > 1U << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  std::vector<char> block(bytesize);
  *dptr = reinterpret_cast<CUdeviceptr>(block.data());
  return locked([&] { memory.blocks[*dptr] = std::move(block); });
}
CUresult cuMemFree(CUdeviceptr dptr) {
  return locked([&] { memory.blocks.erase(dptr); });
}
CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned /*Flags*/) {
  return cuMemAlloc(reinterpret_cast<CUdeviceptr*>(pp), bytesize);
}
CUresult cuMemFreeHost(void* p) { return cuMemFree(reinterpret_cast<CUdeviceptr>(p)); }
CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream /*hStream*/) {
  return locked([&] { std::memset(at(dstDevice), uc, N); });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount, CUstream /*hStream*/) {
  return locked([&] { std::memcpy(at(dstDevice), srcHost, ByteCount); });
}
CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream /*hStream*/) {
  return locked([&] { std::memcpy(dstHost, at(srcDevice), ByteCount); });
}
CUresult cuStreamWriteValue32(CUstream /*stream*/, CUdeviceptr addr, cuuint32_t value, unsigned /*flags*/) {
  return locked([&] { *at<cuuint32_t>(addr) = value; });
}
CUresult cuStreamCreate(CUstream* phStream, unsigned /*Flags*/) {
  return locked([&] { *phStream = at<CUstream_st>(++memory.last_stream); });
}
CUresult cuCtxGetCurrent(CUcontext* pctx) {
  *pctx = fake::the_context();
  return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule* hmod, CUfunction hfunc) {
  const std::lock_guard lock(fake::mutex);
  *hmod = reinterpret_cast<CUmodule>(hfunc);
  for (auto& [name, each] : memory.modules) {
    if (reinterpret_cast<CUfunction>(&each) == hfunc) return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleGetGlobal(CUdeviceptr* dptr, size_t* bytes, CUmodule hmod, const char* name) {
  auto& its = *reinterpret_cast<fake::module*>(hmod);
  const bool is_table = name == std::string(fake::wire::table_prefix) + its.name;
  *dptr = is_table ? reinterpret_cast<CUdeviceptr>(its.table.data()) : reinterpret_cast<CUdeviceptr>(&its.control);
  *bytes = is_table ? its.table.size() : sizeof its.control;
  return is_table || name == std::string(fake::wire::control_prefix) + its.name ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// The one kernel that kernlight launches itself.
CUresult cuLaunchKernel(CUfunction /*f*/, unsigned /*gridDimX*/, unsigned /*gridDimY*/, unsigned /*gridDimZ*/,
                        unsigned /*blockDimX*/, unsigned /*blockDimY*/, unsigned /*blockDimZ*/,
                        unsigned /*sharedMemBytes*/, CUstream hStream, void** kernelParams, void** /*extra*/) {
  fake::launch_function(
      "kernlight_stamp", nullptr, 1,
      [&](std::uint64_t grid_id) {
        const std::array<std::uint64_t, 2> stamp = {grid_id, fake::now()};
        std::memcpy(*static_cast<void**>(kernelParams[0]), stamp.data(), sizeof stamp);
      },
      static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(hStream)));
  return CUDA_SUCCESS;
}

#define FAKE_RETURNS(result, name)                                            \
  extern "C" [[gnu::visibility("default")]] int fake_##name() __asm__(#name); \
  int fake_##name() { return result; }

FAKE_RETURNS(CUDA_SUCCESS, cuThreadExchangeStreamCaptureMode)
FAKE_RETURNS(CUDA_ERROR_NOT_SUPPORTED, cuCtxPushCurrent_v2)
FAKE_RETURNS(CUDA_ERROR_NOT_SUPPORTED, cuCtxPopCurrent_v2)
FAKE_RETURNS(CUDA_SUCCESS, cuCtxGetDevice)
FAKE_RETURNS(CUDA_SUCCESS, cuStreamDestroy_v2)
FAKE_RETURNS(CUDA_SUCCESS, cuStreamSynchronize)
FAKE_RETURNS(CUDA_SUCCESS, cuStreamQuery)
FAKE_RETURNS(CUDA_SUCCESS, cuModuleLoadData)
FAKE_RETURNS(CUDA_SUCCESS, cuModuleUnload)
FAKE_RETURNS(CUDA_SUCCESS, cuModuleGetFunction)
FAKE_RETURNS(CUDA_SUCCESS, cuFuncGetAttribute)
FAKE_RETURNS(CUDA_ERROR_NOT_SUPPORTED, cuKernelGetFunction)
FAKE_RETURNS(CUDA_SUCCESS, cuDeviceGetPCIBusId)
