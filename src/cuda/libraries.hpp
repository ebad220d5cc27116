// The driver and CUPTI, loaded at run time, so that kernlight works where they are missing.
#pragma once

#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <cupti_pcsampling.h>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

struct CUgreenCtx_st;

namespace kernlight::cuda {

// Its text gives the cause and the remedy.
struct unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Another client of CUPTI has the one subscription.
struct taken : unavailable {
  using unavailable::unavailable;
};

struct driver_api {
  decltype(&cuInit) init;
  decltype(&cuGetErrorName) error_name;
  decltype(&cuDeviceGetCount) device_count;
  decltype(&cuDeviceGetName) device_name;
  decltype(&cuDeviceGetAttribute) device_attribute;
  decltype(&cuDeviceTotalMem) device_memory;
  decltype(&cuCtxSetCurrent) set_context;
  CUresult (*synchronize)();
  decltype(&cuDevicePrimaryCtxGetState) primary_context_state;
  int version;  // 13000 is CUDA 13.0

  // Whether the program has called cuInit. kernlight never does: that would break a later fork.
  [[nodiscard]] bool started() const;
  [[nodiscard]] bool has_primary_context() const;
};

// What it takes to give the GPU work of our own.
struct work_api {
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode;
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  CUresult (*context_device)(CUdevice*);
  decltype(&cuStreamCreate) create_stream;
  decltype(&cuStreamDestroy) destroy_stream;
  decltype(&cuStreamSynchronize) wait_for_stream, query_stream;
  decltype(&cuStreamWriteValue32) write_value;
  decltype(&cuDeviceGetPCIBusId) device_bus;
  decltype(&cuMemGetInfo) memory_info;
  decltype(&cuMemAlloc) allocate;
  decltype(&cuMemFree) free;
  decltype(&cuMemHostAlloc) allocate_pinned;
  decltype(&cuMemFreeHost) free_pinned;
  decltype(&cuMemsetD8Async) fill;
  decltype(&cuMemcpyHtoDAsync) copy_in;
  decltype(&cuMemcpyDtoHAsync) copy_out;
  decltype(&cuModuleLoadData) load_module;
  decltype(&cuModuleUnload) unload_module;
  decltype(&cuModuleGetFunction) module_function;
  decltype(&cuModuleGetGlobal) module_global;
  decltype(&cuFuncGetModule) function_module;
  decltype(&cuFuncGetAttribute) function_attribute;
  decltype(&cuKernelGetFunction) kernel_function;
  decltype(&cuLaunchKernel) launch;
};

// Green contexts came with CUDA 12.4. The types are spelt out, so that older headers serve.
struct green_api {
  CUresult (*current_context)(CUcontext*);
  CUresult (*of_stream)(CUstream, CUgreenCtx_st**);
  CUresult (*as_context)(CUcontext*, CUgreenCtx_st*);
  CUresult (*resource_of)(CUcontext, void*, int);

  // 0 on failure.
  [[nodiscard]] std::uint64_t multiprocessors_of(CUcontext context) const;
};

// What it takes to pair the nodes of a graph with those of the instance that it updates. It came with CUDA 12.3.
struct update_api {
  CUresult (*nodes_of)(CUgraph, CUgraphNode*, std::size_t*);
  CUptiResult (*instance_id)(CUgraphExec, std::uint32_t*);
};

struct cupti_api {
  decltype(&cuptiGetResultString) result_name;
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiUnsubscribe) unsubscribe;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiGetCallbackName) callback_name;
  decltype(&cuptiGetGraphNodeId) node_id;
  decltype(&cuptiGetContextId) context_id;
  decltype(&cuptiGetStreamIdEx) stream_id;
  decltype(&cuptiGetTimestamp) timestamp;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers;
  decltype(&cuptiActivitySetAttribute) set_attribute;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityFlushAll) flush;
  decltype(&cuptiActivityGetNextRecord) next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records;
  decltype(&cuptiFinalize) finalize;
  std::uint32_t version;  // CUPTI's API version
  std::string path;

  // Throws `unavailable` unless `result` is success.
  void check(CUptiResult result, const char* call) const;

  // Before CUDA 12.6, starting CUPTI again after cuptiFinalize could crash programs with graphs.
  [[nodiscard]] bool can_restart() const { return version >= 24; }
};

struct sampling_api {
  decltype(&cuptiPCSamplingEnable) enable;
  decltype(&cuptiPCSamplingDisable) disable;
  decltype(&cuptiPCSamplingStart) start;
  decltype(&cuptiPCSamplingStop) stop;
  decltype(&cuptiPCSamplingGetNumStallReasons) count_reasons;
  decltype(&cuptiPCSamplingGetStallReasons) list_reasons;
  decltype(&cuptiPCSamplingSetConfigurationAttribute) configure;
  decltype(&cuptiPCSamplingGetData) get_data;
  decltype(&cuptiGetCubinCrc) checksum;
};

// Each loads its library once, and throws `unavailable` if it cannot.
const driver_api& driver();
const work_api& driver_work();
const cupti_api& cupti();
const sampling_api& cupti_sampling();
// Null where the driver or CUPTI is too old.
const green_api* driver_green();
const update_api* graph_updates();

// Throws `unavailable` unless `result` is success.
void check(CUresult result, const char* call);
const char* name_of(CUresult result);

bool has_driver();

// Why no GPU can be used, as far as that shows without starting CUDA.
std::optional<std::string> why_no_gpu();

// The file of the library or program that holds `address`.
std::string file_of(const void* address);

}  // namespace kernlight::cuda
