#include "cuda/device_memory.hpp"

#include "cuda/nvml.hpp"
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
