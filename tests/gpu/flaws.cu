// Kernels that each have one flaw, unless `Mended`. flaws_program.py launches them on 2^26 floats.
#include <cuda_runtime.h>

constexpr int side = 8192, count = side * side;

template <bool Mended>
__global__ void transpose(const float* in, float* out) {
  __shared__ float tile[32][33];
  const int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int row = threadIdx.y; row < 32; row += 8) {
    const float value = in[(y + row) * side + x + threadIdx.x];
    if (Mended) tile[row][threadIdx.x] = value;
    if (!Mended) out[(x + threadIdx.x) * side + y + row] = value;
  }
  if (!Mended) return;
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8) out[(x + row) * side + y + threadIdx.x] = tile[threadIdx.x][row];
}

template <bool Mended>
__global__ void turn_tiles(const float* in, float* out) {
  __shared__ float tile[32][Mended ? 33 : 32];
  const int first = blockIdx.x * 1024 + threadIdx.x;
  for (int row = threadIdx.y; row < 32; row += 8) tile[row][threadIdx.x] = in[first + 32 * row];
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8) out[first + 32 * row] = tile[threadIdx.x][row];
}

template <bool Mended>
__global__ void smooth(const float* in, float* out) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[at];
  for (int round = 0; round < 64; ++round) value = Mended ? value * 0.9F + 0.1F : value * 0.9 + 0.1;
  out[at] = value;
}

template <int Kind>
__device__ __noinline__ float iterate(float value) {
  for (int round = 0; round < 256; ++round) value = value * value * (0.125F * Kind) + 0.25F;
  return value;
}

template <bool Mended>
__global__ void by_kind(const float* in, float* out) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x, kind = (Mended ? at / 32 : at) % 4;
  out[at] = kind == 0   ? iterate<3>(in[at])
            : kind == 1 ? iterate<5>(in[at])
            : kind == 2 ? iterate<6>(in[at])
                        : iterate<7>(in[at]);
}

// The flaw is in its launch.
template <bool Mended>
__global__ void stage(const float4* in, float4* out) {
  extern __shared__ float4 staged[];
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  staged[threadIdx.x] = in[at];
  __syncthreads();
  out[at] = staged[blockDim.x - 1 - threadIdx.x];
}

template <bool Mended>
__global__ void add_up(const float4* in, float* out) {
  float sum = 0;
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < count / 4; at += gridDim.x * blockDim.x) {
    const float4 four = in[at];
    sum += four.x + four.y + four.z + four.w;
    if (!Mended && at % 16 == 0) atomicAdd(out, sum), sum = 0;
  }
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

template <bool Mended>
void launch(int flaw, float* in, float* out) {
  auto *in4 = reinterpret_cast<float4*>(in), *out4 = reinterpret_cast<float4*>(out);
  const int staged_bytes = Mended ? 4 << 10 : 120 << 10;
  if (flaw == 0) transpose<Mended><<<dim3(side / 32, side / 32), dim3(32, 8)>>>(in, out);
  if (flaw == 1) turn_tiles<Mended><<<count / 1024, dim3(32, 8)>>>(in, out);
  if (flaw == 2) smooth<Mended><<<count / 256, 256>>>(in, out);
  if (flaw == 3) by_kind<Mended><<<count / 8 / 256, 256>>>(in, out);
  if (flaw == 4) cudaFuncSetAttribute(stage<Mended>, cudaFuncAttributeMaxDynamicSharedMemorySize, staged_bytes);
  if (flaw == 4) stage<Mended><<<count / 4 / 256, 256, staged_bytes>>>(in4, out4);
  if (flaw == 5) add_up<Mended><<<2048, 256>>>(in4, out);
}

extern "C" void launch_flaw(int flaw, int mended, float* in, float* out) {
  (mended != 0 ? launch<true> : launch<false>)(flaw, in, out);
}
