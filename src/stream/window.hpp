// The stretch of a run that the user has asked about.
#pragma once

#include "stream/inputs.hpp"

namespace kernlight::stream {

// "START:END", in nanoseconds since the start of the earliest recording. Throws text::wrong_usage.
time_range parse_window(std::string_view given);

// Sets each file's `window`, on its own clock.
void limit_to(time_range since_start, std::vector<input>& files);

}  // namespace kernlight::stream
