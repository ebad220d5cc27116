#pragma once

#include "stream/steps.hpp"

namespace kernlight::stream {

// In a recording with a budget, a step counts only if it was traced from its start to its end.
step_plan find_bursts(const input& file, const step_plan& by_landmarks);

}  // namespace kernlight::stream
