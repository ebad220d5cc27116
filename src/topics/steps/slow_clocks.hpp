// Whether throttling explains a slow step.
#pragma once

#include "topics/steps/steps.hpp"

namespace kernlight::topics {

class slow_clocks {
 public:
  void add(const format::device_reading& reading);
  // Marks the step if the clock then was so far below its median as to explain half of the excess.
  void explain(u64 start, slow_step& step) const;

 private:
  std::map<u64, stats::distribution> busy_khz_;           // by device
  std::multimap<u64, format::device_reading> throttled_;  // the lowest, by their clocks
};

}  // namespace kernlight::topics
