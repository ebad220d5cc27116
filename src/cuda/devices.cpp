#include "cuda/devices.hpp"

#include <array>

#include "cuda/libraries.hpp"

namespace kernlight::cuda {

std::vector<device_description> describe_devices() {
  const driver_api& api = driver();
  int count = 0;
  if (api.device_count(&count) != CUDA_SUCCESS) return {};
  std::vector<device_description> all;
  for (CUdevice device = 0; device < count; ++device) {
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      api.device_attribute(&value, which, device);
      return static_cast<format::u64>(value);
    };
    std::array<char, 256> name{};
    api.device_name(name.data(), name.size() - 1, device);
    std::size_t memory = 0;
    api.device_memory(&memory, device);
    all.push_back(
        {{.id = static_cast<format::u64>(device),
          .name = {},
          .major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
          .minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .memory_bytes = memory,
          .clock_khz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
          .memory_clock_khz = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
          .memory_bus_bits = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
          .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
          .threads_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
          .blocks_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
          .registers_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
          .shared_bytes_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
          .driver_version = static_cast<format::u64>(api.version),
          .pci_address = attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID) << 16 |
                         attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) << 8 | attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)},
         name.data()});
  }
  return all;
}

}  // namespace kernlight::cuda
