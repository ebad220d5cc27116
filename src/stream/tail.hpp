#pragma once

#include "stream/inputs.hpp"

namespace kernlight::stream {

// Limits a recording that may still grow to its last `recent_ns`, or to less if it grows fast. With a budget, its last
// two bursts stay within. It reads a few megabytes at most, whatever the file's size. Returns how long that stretch is.
std::uint64_t keep_tail(input& file, std::uint64_t recent_ns);

// Has reading begin shortly before the file's window, unless its modes need the code that it has stored earlier.
void skip_to_window(input& file);

}  // namespace kernlight::stream
