// A plain CUDA program that ends without waiting for the GPU. With -DLINKED it also opens a scope of its own.
#include <nvtx3/nvToolsExt.h>

#ifdef LINKED
#include <kernlight/kernlight.hpp>
#endif

template <int Size>
__global__ void reverse(float* data) {
  __shared__ float tile[Size];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[Size - 1 - threadIdx.x];
}

__global__ void spin(unsigned long long ns) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < ns);
}

int main() {
#ifdef LINKED
  const kernlight::scope whole("linked");
#endif
  float host[64] = {}, *data = nullptr;
  cudaMalloc(&data, sizeof host);
  nvtxRangePushA("prepare");
  cudaMemset(data, 0, sizeof host);
  cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice);
  nvtxRangePop();

  nvtxRangePushA("work");
  for (int i = 0; i < 100; ++i) reverse<64><<<dim3(2, 3), 64, 128>>>(data);
  reverse<64><<<1, 4096>>>(data);  // too many threads, so it fails
  spin<<<1, 1>>>(50'000'000);
  nvtxRangePop();
  return 7;
}
