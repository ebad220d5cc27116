#pragma once

#include "text/json.hpp"

namespace kernlight::cli {

// Writes JSON text from a recording as a member. It is parsed and written again, because a file may hold anything
// there. What is not a JSON object becomes an empty one.
void write_embedded_object(text::json_writer& json, std::string_view name, const std::string& source);

}  // namespace kernlight::cli
