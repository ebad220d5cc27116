// What the page draws beyond the report's tables: steps, the timeline, the model, memory, ranks and the insides of
// kernels.
#pragma once

#include "viewer/courses.hpp"

namespace kernlight::viewer {

void write_page(std::FILE* out, const topics::summary& all, const time_window& window);

// Each of these writes the members of one object, or for memory the elements of a list.
void write_timeline(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses,
                    const std::vector<kept_step>& kept, const time_window& window);
void write_model(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses);
void write_live_memory(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses,
                       const std::vector<kept_step>& kept);
void write_rank_map(text::json_writer& json, const topics::summary& all);

inline std::string line_of(const std::optional<code::source_line>& source) { return source ? source->label() : ""; }

// The members "stages", "lines" and "missing". It takes what it writes from `room`, which counts bytes.
void write_code(text::json_writer& json, const topics::summary& from, const std::string& kernel, std::size_t& room);

// By kernel, the tracks of its first launch with probes.
void write_warps(text::json_writer& json, const topics::summary& from);

}  // namespace kernlight::viewer
