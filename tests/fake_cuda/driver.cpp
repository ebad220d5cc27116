#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <functional>

#include "fake_cuda.hpp"
#include "state.hpp"

namespace fake {
namespace {

struct node {
  std::uint64_t id;  // first, because a node's handle is its address
  std::function<void(std::uint32_t correlation, std::uint64_t node_id)> run;
};
using graph = std::deque<node>;

struct gpu_state {
  std::atomic<bool> started = false, hung = false, capture_broken = false;
  std::atomic<int> profiler_calls = 0;
  std::once_flag starting;
  std::map<std::uint32_t, std::uint64_t> stream_ends;
  std::deque<graph> graphs;
  std::atomic<graph*> capture = nullptr;
  std::uint64_t last_node = 0;
  std::int64_t last_grid = 0;
};
gpu_state& gpu = *new gpu_state;

void notify_graph(CUpti_CallbackId id, graph& whole, node* part = nullptr, node* original = nullptr) {
  CUpti_GraphData details{};
  details.graph = reinterpret_cast<CUgraph>(&whole);
  details.node = reinterpret_cast<CUgraphNode>(part);
  details.originalNode = reinterpret_cast<CUgraphNode>(original);
  CUpti_ResourceData data{};
  data.resourceDescriptor = &details;
  notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void call(CUpti_CallbackId id, const char* symbol, CUresult result, const std::function<void(std::uint32_t)>& body,
          std::uintptr_t stream = 0, CUfunction function = nullptr) {
  cuInit(0);
  cuLaunchKernel_params of_kernel{.f = function,
                                  .gridDimX = 2,
                                  .gridDimY = 3,
                                  .gridDimZ = 4,
                                  .blockDimX = 128,
                                  .blockDimY = 2,
                                  .blockDimZ = 1,
                                  .sharedMemBytes = 512};
  if (stream > 7) of_kernel.hStream = reinterpret_cast<CUstream>(stream * 16);  // NOLINT(performance-no-int-to-ptr)
  const cuGraphLaunch_params of_graph{};
  CUpti_CallbackData data{};
  data.functionParams = symbol != nullptr ? static_cast<const void*>(&of_kernel) : &of_graph;
  data.symbolName = symbol;
  data.context = the_context();
  data.functionReturnValue = &result;
  {
    const std::lock_guard lock(mutex);
    data.correlationId = ++cupti.correlation;
  }
  data.callbackSite = CUPTI_API_ENTER;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  if (result == CUDA_SUCCESS) body(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

template <class Record>
void submit(CUpti_CallbackId id, const char* symbol, const Record& prototype, std::uint64_t ns) {
  const auto run = [prototype, ns, name = std::string(symbol == nullptr ? "" : symbol)](std::uint32_t correlation,
                                                                                        std::uint64_t node_id) {
    const std::lock_guard lock(mutex);
    Record record = prototype;
    if constexpr (requires { record.name; }) {
      record.name = cupti.names.insert(name).first->c_str();
      if (cupti.is_sampling) cupti.sampled.push_back(record.name);
    }
    record.correlationId = correlation;
    record.graphNodeId = node_id;
    record.graphId = node_id == 0 ? 0 : 1;
    if (!gpu.hung) {
      const auto now = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
      std::uint64_t& end = gpu.stream_ends[std::uint32_t{record.streamId}];
      record.start = std::max(now, end);
      record.end = end = record.start + ns;
      if (is_counting) runs.push_back({name, record.start, record.end});
    }
    append_record(&record, sizeof record, !gpu.hung);
  };
  call(
      id, symbol, CUDA_SUCCESS,
      [&](std::uint32_t correlation) {
        graph* capture = gpu.capture;
        if (capture == nullptr) return run(correlation, 0);
        capture->push_back({++gpu.last_node, run});
        notify_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, *capture, &capture->back());
      },
      prototype.streamId);
}

}  // namespace

// Like the real one, it holds no lock of its own during a callback.
void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  std::unique_lock lock(mutex);
  if (!cupti.callbacks.contains({domain, id})) return;
  const auto callback = cupti.callback;
  void* callback_data = cupti.callback_data;
  ++callbacks_under_way;
  lock.unlock();
  callback(callback_data, domain, id, data);
  --callbacks_under_way;
}

CUcontext the_context() { return reinterpret_cast<CUcontext>(&gpu); }

void launch_function(const char* name, CUfunction function, std::uint64_t ns,
                     const std::function<void(std::uint64_t)>& run, std::uint32_t stream) {
  const auto body = [&](std::uint32_t correlation) {
    const std::lock_guard lock(mutex);
    CUpti_ActivityKernel9 record{};
    record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    record.name = cupti.names.insert(name).first->c_str();
    record.correlationId = correlation, record.streamId = stream, record.gridId = ++gpu.last_grid;
    record.start = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    record.end = record.start + ns;
    run(static_cast<std::uint64_t>(record.gridId));
    append_record(&record, sizeof record, true);
  };
  call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, name, CUDA_SUCCESS, body, 0, function);
}

}  // namespace fake

using fake::gpu;

CUresult cuInit(unsigned int /*Flags*/) {
  std::call_once(gpu.starting, [] {
    if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
      void* library = dlopen(path, RTLD_NOW);
      if (library != nullptr) reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
    }
    gpu.started = true;
  });
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult /*error*/, const char** pStr) {
  *pStr = "CUDA_ERROR_FAKE";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return gpu.started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice /*dev*/) {
  std::strncpy(name, "Fake GPU", static_cast<std::size_t>(len));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  *pi = attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 4 : 1;
  if (attrib == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *pi = 1'000'000;  // which makes 1 TB/s
  if (attrib == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) *pi = 4000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*dev*/) {
  *bytes = 1U << 30;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext /*ctx*/) { return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxGetState(CUdevice /*unused*/, unsigned* flags, int* is_active) {
  *flags = 0, *is_active = fake::is_making_context ? 0 : 1;
  return CUDA_SUCCESS;
}

bool fake_is_attached_while_making_context(unsigned microseconds) {
  fake::is_making_context = true;
  cuInit(0);
  const bool was_attached = fake_cupti_is_attached();
  usleep(microseconds);
  const bool is_new = !was_attached && fake_cupti_is_attached();
  fake::is_making_context = false;
  return is_new;
}

CUresult cuCtxSynchronize() {
  if (gpu.capture != nullptr) gpu.capture_broken = true;
  while (gpu.hung) pause();
  return CUDA_SUCCESS;
}

int cuProfilerStart() { return ++gpu.profiler_calls, CUDA_SUCCESS; }
int cuProfilerStop() { return ++gpu.profiler_calls, CUDA_SUCCESS; }
int fake_profiler_calls() { return gpu.profiler_calls; }
int fake_finalizations() { return fake::finalizations; }

void fake_launch(const char* name, std::uint64_t ns, std::uint32_t stream) {
  CUpti_ActivityKernel9 record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.streamId = stream;
  record.gridX = 2, record.gridY = 3, record.gridZ = 4;
  record.blockX = 128, record.blockY = 2, record.blockZ = 1;
  record.registersPerThread = 40;
  record.staticSharedMemory = 1024, record.dynamicSharedMemory = 512;
  fake::submit(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, name, record, ns);
}

void fake_copy(std::uint64_t bytes, std::uint64_t ns) {
  CUpti_ActivityMemcpy5 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMCPY;
  record.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  record.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.bytes = bytes;
  fake::submit(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, nullptr, record, ns);
}

void fake_memset(std::uint64_t bytes, std::uint64_t ns) {
  CUpti_ActivityMemset4 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMSET;
  record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.bytes = bytes;
  fake::submit(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2, nullptr, record, ns);
}

void fake_failed_launch(const char* name, int result) {
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, name, static_cast<CUresult>(result), {});
}

void fake_begin_capture() {
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, nullptr, CUDA_SUCCESS, [](std::uint32_t) {
    gpu.capture = &gpu.graphs.emplace_back();
    fake::notify_graph(CUPTI_CBID_RESOURCE_GRAPH_CREATED, *gpu.capture);
  });
}

int fake_end_capture() {
  fake::graph& captured = *gpu.capture;
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, nullptr, CUDA_SUCCESS,
             [](std::uint32_t) { gpu.capture = nullptr; });
  fake::graph& instance = gpu.graphs.emplace_back();
  fake::notify_graph(CUPTI_CBID_RESOURCE_GRAPH_CREATED, instance);
  for (fake::node& original : captured) {
    instance.push_back({++gpu.last_node, original.run});
    fake::notify_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, instance, &instance.back());
    fake::notify_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, instance, &instance.back(), &original);
  }
  return static_cast<int>(gpu.graphs.size()) - 1;
}

void fake_replay(int graph) {
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, nullptr, CUDA_SUCCESS, [&](std::uint32_t correlation) {
    for (const fake::node& each : gpu.graphs.at(static_cast<std::size_t>(graph))) each.run(correlation, each.id);
  });
}

void fake_slow_launch(int of_graph) {
  const auto id = of_graph != 0 ? CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch : CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2;
  fake::call(id, nullptr, CUDA_SUCCESS, [](std::uint32_t) {
    ++fake::launches_under_way;
    usleep(1000);
    --fake::launches_under_way;
  });
}

void fake_wait(unsigned microseconds) {
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, nullptr, CUDA_SUCCESS, [&](std::uint32_t) {
    std::unique_lock lock(fake::mutex);
    const int seen =
        fake::cupti.callbacks.contains({CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize}) ? 1
                                                                                                                  : 0;
    fake::waits_under_way += seen;
    lock.unlock();
    usleep(microseconds);
    fake::waits_under_way -= seen;
  });
}

int fake_unsafe_switches() { return fake::unsafe_switches; }
int fake_launches_cut() { return fake::launches_cut; }

void fake_update(int graph) {
  fake::graph &captured = *gpu.capture, &instance = gpu.graphs.at(static_cast<std::size_t>(graph));
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, nullptr, CUDA_SUCCESS,
             [](std::uint32_t) { gpu.capture = nullptr; });
  fake::call(CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2, nullptr, CUDA_SUCCESS, [&](std::uint32_t) {
    constexpr CUpti_CallbackId node_updated = 22;
    for (std::size_t at = 0; at < instance.size(); ++at) {
      instance[at].run = captured.at(at).run;
      fake::notify_graph(node_updated, instance, &captured[at], &instance[at]);
    }
  });
}

void fake_hang() { gpu.hung = true; }
void fake_resume() { gpu.hung = false; }

void fake_cupti_fails() {
  struct {
    CUptiResult result = CUPTI_ERROR_OUT_OF_MEMORY;
    const char* message = "no room for timestamps";
  } const state;
  fake::notify(static_cast<CUpti_CallbackDomain>(6), 1, &state);
  cuptiFinalize();
}

void fake_drop_records(std::size_t count) {
  const std::lock_guard lock(fake::mutex);
  fake::cupti.dropped += count;
}

void fake_other_subscriber() {
  CUpti_SubscriberHandle handle = nullptr;
  cuptiSubscribe(&handle, nullptr, nullptr);
}

void fake_other_profiler_takes_buffers() {
  const std::lock_guard lock(fake::mutex);
  fake::hand_over_buffer();
  fake::cupti.request = nullptr;
  fake::cupti.clock = nullptr;
}

bool fake_cupti_is_attached() {
  const std::lock_guard lock(fake::mutex);
  return fake::cupti.attached;
}

bool fake_capture_was_broken() { return gpu.capture_broken; }
