#pragma once

#include "record/recorder.hpp"

namespace kernlight::cuda {

// Reads the clocks, power and temperature of the devices that have had work, four times a second. It needs no CUPTI,
// so it goes on between the bursts of a budget.
class sensors {
 public:
  explicit sensors(record::recorder& recorder);

  // For the device of the thread's current context.
  void watch() noexcept;
  // Around the time in which there are sessions. `start` throws std::system_error.
  void start() { thread_.start(); }
  void stop() { thread_.stop(); }

 private:
  void read() noexcept;

  record::recorder& recorder_;
  std::array<std::atomic<bool>, format::max_devices> is_watched_{};
  record::periodic_thread thread_;
};

}  // namespace kernlight::cuda
