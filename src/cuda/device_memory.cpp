#include "cuda/device_memory.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "cuda/own_work.hpp"

namespace kernlight::cuda {
namespace {

using record::u64;

constexpr u64 between_readings_ns = 250'000'000;

struct device_notes {
  std::atomic<double> fraction = 0;
  std::atomic<u64> read_at = 0;
};
std::array<device_notes, format::max_devices> notes_of_devices;
std::atomic<double> usual_fraction = 0;

// nvmlProcessInfo_t.
struct process_info {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
};

// 0 if NVML cannot say. In a container it has other numbers for processes, but a single one can only be this one.
u64 bytes_of_this_process(unsigned device) {
  static void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  const auto succeeds = []<class... Arguments>(const char* name, Arguments... given) {
    const auto call = reinterpret_cast<int (*)(Arguments...)>(dlsym(nvml, name));
    return call != nullptr && call(given...) == 0;
  };
  static const bool has_started = nvml != nullptr && succeeds("nvmlInit_v2");
  std::array<char, 32> bus{};
  if (!has_started || driver_work().device_bus(bus.data(), bus.size(), static_cast<CUdevice>(device)) != CUDA_SUCCESS)
    return 0;
  void* handle = nullptr;
  std::vector<process_info> all(256);
  auto count = static_cast<unsigned>(all.size());
  const bool is_listed = succeeds("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &handle) &&
                         succeeds("nvmlDeviceGetComputeRunningProcesses_v3", handle, &count, all.data());
  all.resize(is_listed ? count : 0);
  if (all.size() > 1)
    std::erase_if(all, [](const process_info& each) { return each.pid != static_cast<unsigned>(getpid()); });
  return all.size() == 1 && all[0].bytes != ~0ULL ? all[0].bytes : 0;
}

std::optional<record::memory_event> read_memory(unsigned device) {
  if (current_device() != device) return std::nullopt;
  const own_calls ours(nullptr);
  std::size_t free = 0, total = 0;
  if (driver_work().memory_info(&free, &total) != CUDA_SUCCESS) return std::nullopt;
  const double own = notes_of_devices[device].fraction, fraction = own > 0 ? own : usual_fraction.load();
  return record::memory_event{.address = total,
                              .bytes = free,
                              .reserved = fraction < 1 ? static_cast<u64>(fraction * static_cast<double>(total)) : 0,
                              .device = static_cast<std::uint16_t>(device),
                              .what = record::memory_event::type::reading};
}

}  // namespace

void set_memory_fraction(int device, double fraction) {
  if (device < 0) usual_fraction = fraction;
  if (device < 0 || std::cmp_greater_equal(device, notes_of_devices.size())) return;
  notes_of_devices[device].fraction = fraction;
  notes_of_devices[device].read_at = 0;
}

std::optional<unsigned> current_device() {
  CUdevice device = 0;
  if (!has_driver() || driver_work().context_device(&device) != CUDA_SUCCESS) return std::nullopt;
  return std::cmp_less(device, format::max_devices) ? std::optional(static_cast<unsigned>(device)) : std::nullopt;
}

void read_memory_if_due(unsigned device) {
  std::atomic<u64>& read_at = notes_of_devices[device].read_at;
  const u64 now = record::now_ns();
  if (now - read_at < between_readings_ns) return;
  read_at = now;
  if (const auto reading = read_memory(device)) record::add_memory_event(*reading);
}

std::optional<record::memory_event> read_memory_closely(unsigned device) {
  std::optional<record::memory_event> reading = read_memory(device);
  if (reading) reading->allocated = bytes_of_this_process(device);
  return reading;
}

}  // namespace kernlight::cuda
