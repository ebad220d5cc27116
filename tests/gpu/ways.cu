// Ways of giving the GPU work that CUPTI counts wrongly or not at all. ways_program.py calls these through ctypes.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

void check(int status, int line = __builtin_LINE()) {
  if (status == 0) return;
  std::fprintf(stderr, "error %d in line %d\n", status, line);
  std::_Exit(1);
}

cudaStream_t new_stream() {
  cudaStream_t made;
  check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
  return made;
}

cudaStream_t stream, green_stream;
cudaGraphExec_t instance;

cudaGraph_t captured(const auto& work, cudaStream_t in = stream) {
  cudaGraph_t graph;
  check(cudaStreamBeginCapture(in, cudaStreamCaptureModeRelaxed));
  work();
  check(cudaStreamEndCapture(in, &graph));
  return graph;
}

__device__ void pass_time(long long cycles) {
  for (const long long end = clock64() + cycles; clock64() < end;) {
  }
}

__device__ int rounds;

}  // namespace

extern "C" {

__global__ void work(long long cycles) { pass_time(cycles); }
__global__ void stuck() { pass_time(20'000'000'000); }
__global__ void round_of_loop(cudaGraphConditionalHandle again) { cudaGraphSetConditional(again, ++rounds % 4 != 0); }
__global__ void parent() { work<<<1, 1, 0, cudaStreamFireAndForget>>>(1); }
__global__ void graph_launcher(cudaGraphExec_t inner) { cudaGraphLaunch(inner, cudaStreamGraphFireAndForget); }
__global__ void dependent() {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  pass_time(300'000);
}

void set_up() { stream = new_stream(); }
void finish() { check(cudaDeviceSynchronize()); }
void launch(long long cycles) { work<<<1, 1, 0, stream>>>(cycles); }
void launch_parent() { parent<<<1, 1, 0, stream>>>(); }
void replay() { check(cudaGraphLaunch(instance, stream)); }

void launch_dependents(int count) {
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(1), dim3(32), 0, stream, &early, 1};
  while (count-- > 0) check(cudaLaunchKernelEx(&config, dependent));
}

void capture(void (*body)(), bool updates) {
  cudaGraph_t graph = captured(body);
  cudaGraphExecUpdateResultInfo result;
  check(updates ? cudaGraphExecUpdate(instance, graph, &result) : cudaGraphInstantiate(&instance, graph));
}

void make_loop() {
  cudaGraph_t graph = captured([] { launch(1); });
  cudaGraphNode_t first, loop;
  std::size_t one = 1;
  check(cudaGraphGetNodes(graph, &first, &one));
  cudaGraphNodeParams node{cudaGraphNodeTypeConditional};
  check(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  node.conditional.type = cudaGraphCondTypeWhile, node.conditional.size = 1;
  check(cudaGraphAddNode(&loop, graph, &first, nullptr, 1, &node));
  check(cudaStreamBeginCaptureToGraph(stream, *node.conditional.phGraph_out, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeRelaxed));
  round_of_loop<<<1, 1, 0, stream>>>(node.conditional.handle);
  check(cudaStreamEndCapture(stream, nullptr));
  check(cudaGraphInstantiate(&instance, graph));
}

// It has nodes without records, and work on a second stream, but no loop.
void make_branches() {
  cudaStream_t side = new_stream();
  cudaEvent_t event;
  check(cudaEventCreate(&event));
  const auto follow = [&](cudaStream_t first, cudaStream_t second) {
    check(cudaEventRecord(event, first));
    check(cudaStreamWaitEvent(second, event));
  };
  check(cudaGraphInstantiate(&instance, captured([&] {
    void* memory;
    check(cudaMallocAsync(&memory, 64, stream));
    launch(1);
    follow(stream, side);
    work<<<1, 1, 0, side>>>(1);
    launch(1);
    follow(side, stream);
    launch(1);
    check(cudaFreeAsync(memory, stream));
  })));
}

void make_graph_launcher() {
  cudaGraphExec_t inner;
  check(cudaGraphInstantiate(&inner, captured([] { launch(1); }), cudaGraphInstantiateFlagDeviceLaunch));
  check(cudaGraphUpload(inner, stream));
  check(cudaGraphInstantiate(&instance, captured([&] { graph_launcher<<<1, 1, 0, stream>>>(inner); })));
}

// Returns its number of SMs.
int make_green() {
  CUdevResource whole, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  unsigned parts = 1;
  check(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  check(cuDevSmResourceSplitByCount(&part, &parts, &whole, nullptr, 0, 16));
  check(cuDevResourceGenerateDesc(&description, &part, 1));
  check(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  check(cuGreenCtxStreamCreate(&green_stream, green, CU_STREAM_NON_BLOCKING, 0));
  return static_cast<int>(part.sm.smCount);
}
void launch_in_green(int ctas) { work<<<ctas, 1024, 0, green_stream>>>(10'000'000); }

void copy_blocking() {
  std::vector<char> host(4 << 20);
  void* device;
  check(cudaMalloc(&device, host.size()));
  for (int copy = 0; copy < 8; ++copy) check(cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice));
}

void hang_beside_another_thread() {
  std::thread([] { work<<<1, 1, 0, cudaStreamPerThread>>>(1); }).join();
  stuck<<<1, 1, 0, cudaStreamPerThread>>>();
  std::thread([] { work<<<1, 1, 0, cudaStreamPerThread>>>(1); }).join();
}

// Calls `body` while four threads launch and replay.
void beside_threads(void (*body)()) {
  std::vector<std::jthread> threads;
  for (int number = 0; number < 4; ++number) {
    cudaStream_t own = new_stream();
    const auto launch_own = [own] { work<<<1, 1, 0, own>>>(1); };
    cudaGraphExec_t graph;
    check(cudaGraphInstantiate(&graph, captured([&] { launch_own(), launch_own(); }, own)));
    threads.emplace_back([=](const std::stop_token& stop) {
      for (int batches = 0, copy = 0; !stop.stop_requested();) {
        for (int turn = 0; turn < 8; ++turn) launch_own(), check(cudaGraphLaunch(graph, own));
        // Calls that last, and that CUPTI must see end.
        if (number >= 2 && ++batches % 16 == 0) work<<<1, 1, 0, own>>>(2'000'000);
        if (number == 3) check(cudaMemcpyFromSymbolAsync(&copy, rounds, sizeof copy, 0, cudaMemcpyDeviceToHost, own));
        check(cudaStreamSynchronize(own));
      }
    });
  }
  body();
}
}
