// What the page draws beyond the report's tables: the timeline, and the insides of kernels.
#pragma once

#include "viewer/lanes.hpp"

namespace kernlight::viewer {

void write_page(std::FILE* out, const topics::summary& all, const time_window& window);

// The members "stages", "lines" and "missing". It takes what it writes from `room`, which counts bytes.
void write_code(text::json_writer& json, const topics::summary& from, const std::string& kernel, std::size_t& room);

// By kernel, the tracks of its first launch with probes.
void write_warps(text::json_writer& json, const topics::summary& from);

}  // namespace kernlight::viewer
