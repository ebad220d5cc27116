// Each GPU's clock, power and temperature, and the stretches in which it was throttled.
#pragma once

#include "topics/question.hpp"

namespace kernlight::topics {

struct throttled_stretch {
  u64 start_ns = 0, duration_ns = 0;  // it starts that long after its recording
  u64 reasons = 0, lowest_khz = 0;

  void fields(auto& visit) { visit(start_ns, duration_ns, reasons, lowest_khz); }
};

struct device_clocks {
  std::size_t file = 0;
  u64 device = 0, readings = 0, throttled_ns = 0;
  u64 lowest_khz = ~u64{0}, highest_khz = 0, memory_khz = 0, most_power_mw = 0, power_limit_mw = 0, most_celsius = 0;
  std::vector<throttled_stretch> stretches;  // the longest
  u64 latest_ns = 0;

  void fields(auto& visit) {
    visit(file, device, readings, throttled_ns, lowest_khz, highest_khz, memory_khz, most_power_mw, power_limit_mw,
          most_celsius, stretches);
  }
};

class clocks {
 public:
  static constexpr auto name = "clocks";

  void read(const format::device_reading& reading, stream::context& in);
  void end_file(stream::context& in);
  void merge(clocks& part, const stream::placement& at);
  void fields(auto& visit) { visit(rows); }
  void describe(const question& asked, report::section& into) const;

  std::vector<device_clocks> rows;

 private:
  std::map<u64, device_clocks> reading_;
};

// Such as "power_cap", and "its power cap".
std::pair<std::string_view, std::string_view> describe_throttling(u64 reasons);

}  // namespace kernlight::topics
