#include "cuda/nvml.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include "cuda/libraries.hpp"
#include "record/clock.hpp"

namespace kernlight::cuda {
namespace {

// nvmlProcessInfo_t.
struct process_info {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
};

// A child that was forked within a call would find NVML's own locks taken.
std::mutex& nvml_mutex() {
  static std::mutex& mutex = *new std::mutex;
  static const int registered = pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return static_cast<void>(registered), mutex;
}

template <class... Arguments>
bool ask_nvml(const char* name, Arguments... given) {
  static void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  const auto call = reinterpret_cast<int (*)(Arguments...)>(nvml == nullptr ? nullptr : dlsym(nvml, name));
  if (call == nullptr) return false;
  const std::lock_guard lock(nvml_mutex());
  return call(given...) == 0;
}

// NVML numbers devices in its own way.
void* nvml_handle_of(unsigned device) try {
  static const bool has_started = ask_nvml("nvmlInit_v2");
  std::array<char, 32> bus{};
  void* handle = nullptr;
  if (has_started && driver_work().device_bus(bus.data(), bus.size(), static_cast<CUdevice>(device)) == CUDA_SUCCESS)
    ask_nvml("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &handle);
  return handle;
} catch (const unavailable&) {
  return nullptr;
}

}  // namespace

std::optional<format::device_reading> read_sensors(unsigned device) {
  void* const handle = nvml_handle_of(device);
  if (handle == nullptr) return std::nullopt;
  const auto number = [&](const char* name, auto... which) {
    unsigned value = 0;
    return format::u64{ask_nvml(name, handle, which..., &value) ? value : 0};
  };
  constexpr int of_sms = 1, of_memory = 2, of_the_die = 0;
  format::device_reading made{.time = record::now_ns(),
                              .device = device,
                              .clock_khz = 1000 * number("nvmlDeviceGetClockInfo", of_sms),
                              .memory_clock_khz = 1000 * number("nvmlDeviceGetClockInfo", of_memory),
                              .power_mw = number("nvmlDeviceGetPowerUsage"),
                              .power_limit_mw = number("nvmlDeviceGetEnforcedPowerLimit"),
                              .celsius = number("nvmlDeviceGetTemperature", of_the_die)};
  if (!ask_nvml("nvmlDeviceGetCurrentClocksEventReasons", handle, &made.reasons))
    ask_nvml("nvmlDeviceGetCurrentClocksThrottleReasons", handle, &made.reasons);  // its name before driver 535
  return made.clock_khz + made.power_mw + made.celsius > 0 ? std::optional(made) : std::nullopt;
}

// In a container NVML has other numbers for processes, but a single one can only be this one.
format::u64 bytes_of_this_process(unsigned device) {
  void* const handle = nvml_handle_of(device);
  std::vector<process_info> all(256);
  auto count = static_cast<unsigned>(all.size());
  const bool is_listed =
      handle != nullptr && ask_nvml("nvmlDeviceGetComputeRunningProcesses_v3", handle, &count, all.data());
  all.resize(is_listed ? count : 0);
  if (all.size() > 1)
    std::erase_if(all, [](const process_info& each) { return each.pid != static_cast<unsigned>(getpid()); });
  return all.size() == 1 && all[0].bytes != ~0ULL ? all[0].bytes : 0;
}

}  // namespace kernlight::cuda
