// Leaks a buffer in each round, unless it is given "fixed". With "kinds" it allocates in each of CUDA's ways instead,
// and with "crowded" it takes nearly all of the GPU and starts a process that needs more than the rest.
#include <cuda.h>

#include <cstdlib>
#include <string>

constexpr size_t megabyte = 1 << 20;

__global__ void fill(float* values) { values[threadIdx.x] = 1; }
__global__ void scale(float* values) { values[threadIdx.x] *= 2; }

__attribute__((noinline)) void round_of_work(bool is_fixed) {
  static float* scratch = nullptr;
  if (!is_fixed || scratch == nullptr) cudaMalloc(&scratch, 16 * megabyte);
  fill<<<1, 256>>>(scratch);
  scale<<<1, 256>>>(scratch);
  cudaDeviceSynchronize();
}

void allocate_in_each_way() {
  void *plain = nullptr, *pitched = nullptr, *pooled = nullptr, *managed = nullptr, *pinned = nullptr,
       *refused = nullptr;
  size_t pitch = 0;
  cudaMalloc(&plain, 2 * megabyte);
  cudaMallocPitch(&pitched, &pitch, 4096, 1024);
  cudaMallocAsync(&pooled, 8 * megabyte, nullptr);
  cudaMallocManaged(&managed, 32 * megabyte);
  cudaMallocHost(&pinned, 64 * megabyte);
  CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUdeviceptr range = 0;
  cuMemAddressReserve(&range, 16 * megabyte, 0, 0, 0);
  for (size_t half = 0; half < 2; ++half) {
    CUmemGenericAllocationHandle handle = 0;
    cuMemCreate(&handle, 8 * megabyte, &where, 0);
    cuMemMap(range + half * 8 * megabyte, 8 * megabyte, 0, handle, 0);
    cuMemRelease(handle);
  }
  cudaMalloc(&refused, megabyte * megabyte);
  cuMemUnmap(range, 16 * megabyte);
  cudaFreeHost(pinned), cudaFree(managed), cudaFreeAsync(pooled, nullptr), cudaFree(pitched);
  cudaDeviceReset();
}

void crowd_out(const std::string& program) {
  size_t free = 0, total = 0;
  void* held = nullptr;
  cudaMemGetInfo(&free, &total);
  cudaMalloc(&held, free - 2000 * megabyte);
  std::exit(std::system((program + " large").c_str()));
}

int main(int count, char** words) {
  const std::string way = count > 1 ? words[1] : "";
  if (way == "kinds") return allocate_in_each_way(), 0;
  if (way == "crowded") crowd_out(words[0]);
  if (void* large = nullptr; way == "large") return cudaMalloc(&large, 4000 * megabyte), 0;
  for (int round = 0; round < 40; ++round) round_of_work(way == "fixed");
}
