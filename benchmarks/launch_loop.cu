// A launch loop with as little else in it as can be.
__global__ void empty() {}

extern "C" void launch_loop(int count) {
  for (int i = 0; i < count; ++i) empty<<<1, 32>>>();
  cudaDeviceSynchronize();
}
