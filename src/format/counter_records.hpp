// The records of a GPU's hardware counters and sensors. See records.hpp for the rules of all records.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "format/columns.hpp"

namespace kernlight::format {

// Those before `busy_sms` are amounts. The rest are shares of what the hardware can do in the same time.
enum class counter : std::uint8_t {
  dram_read,
  dram_write,
  l2_traffic,
  cycles,     // of an SM
  switching,  // cycles in which the GPU went from one context to another
  busy_sms,
  warps,
  instructions,
  threads,  // the instructions, each weighted by the threads that take part
  tensor,
  fp64,
  special,
  integer,
  l1,
  bank_conflicts,
  l2_sectors,
  l2_requests,
  busiest_l2_slice
};

inline constexpr std::size_t counter_count = static_cast<std::size_t>(counter::busiest_l2_slice) + 1;

constexpr bool is_share(std::size_t which) { return which >= static_cast<std::size_t>(counter::busy_sms); }

template <class T>
struct by_counter : std::array<T, counter_count> {
  using std::array<T, counter_count>::operator[];
  T& operator[](counter which) { return (*this)[static_cast<std::size_t>(which)]; }
  const T& operator[](counter which) const { return (*this)[static_cast<std::size_t>(which)]; }
  void fields(auto& visit) {
    for (T& each : *this) visit(each);
  }
};

// All that a device did in a stretch of time. Samples that follow without a gap are a burst.
struct counter_sample {
  static constexpr u64 kind = 33;
  static constexpr std::string_view exported_as = "counters";
  static constexpr double whole = 1e6;  // of a share
  static constexpr std::array<const char*, counter_count> names = {
      "dram_read_bytes", "dram_write_bytes", "l2_bytes",
      "cycles",          "switching_cycles", "busy_sms_ppm",
      "warps_ppm",       "instructions_ppm", "threads_ppm",
      "tensor_ppm",      "fp64_ppm",         "special_ppm",
      "integer_ppm",     "l1_ppm",           "bank_conflicts_ppm",
      "l2_sectors_ppm",  "l2_requests_ppm",  "busiest_l2_slice_ppm"};
  u64 start = 0, duration = 0, device = 0;
  u64 offered = 0;  // a bit for each counter that the chip has given
  by_counter<u64> values{};
  static void columns(auto& r, auto&& f) {
    [&]<std::size_t... At>(std::index_sequence<At...>) {
      f(as::time("start_ns", delta{r.start}), as::number("duration_ns", r.duration), as::number("device", r.device),
        as::number("offered", r.offered), as::number(names[At], r.values[At])...);
    }(std::make_index_sequence<counter_count>());
  }
};

// What NVML says of a device.
struct device_reading {
  static constexpr u64 kind = 34;
  static constexpr std::string_view exported_as = "device_readings";
  // Among NVML's reasons for a clock below the highest.
  static constexpr u64 idle = 1, set_clocks = 2, power_cap = 4, slowdown = 8, heat = 0x20 | 0x40, power_brake = 0x80;
  u64 time = 0, device = 0;
  u64 clock_khz = 0, memory_clock_khz = 0, power_mw = 0, power_limit_mw = 0, celsius = 0;
  u64 reasons = 0;
  [[nodiscard]] u64 throttling() const { return reasons & (power_cap | slowdown | heat | power_brake); }
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::number("device", r.device), as::maybe("clock_khz", r.clock_khz),
      as::maybe("memory_clock_khz", r.memory_clock_khz), as::maybe("power_mw", r.power_mw),
      as::maybe("power_limit_mw", r.power_limit_mw), as::maybe("celsius", r.celsius), as::number("reasons", r.reasons));
  }
};

}  // namespace kernlight::format
