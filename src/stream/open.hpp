#pragma once

#include "stream/inputs.hpp"

namespace kernlight::stream {

// Converts another tool's file, which is recognised by its content, into a temporary recording for each of its
// processes. A folder's side file gives none. A file that cannot be read gets a `fault` if it is one of several, and
// else throws std::runtime_error.
std::vector<input> prepare(input file, bool is_one_of_several, bool converts_traces = true);

// Finds and prepares the files. Without `converts_traces`, Chrome's and Hatchet's are left for a cluster to convert.
std::vector<input> open_inputs(const std::vector<std::string>& arguments, bool converts_traces = true);

// Files stay as they are. A folder gives its recordings in name order, whatever they are called, or else its logs, or
// else its traces. Each file comes once. Throws std::runtime_error for a folder that has none of those.
std::vector<input> find_files(const std::vector<std::string>& arguments, std::vector<left_out_file>& left_out);

}  // namespace kernlight::stream
