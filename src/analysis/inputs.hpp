#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace kernlight::analysis {

// Files stay as they are, and a folder gives its *.klt files in name order. Each file comes once.
// Throws std::runtime_error for a folder that has none.
std::vector<std::filesystem::path> find_recordings(const std::vector<std::string>& arguments);

// Called now and then with the part of the work that is done, from 0 to 1.
using progress_callback = std::function<void(double)>;

// Calls `read(path, on_offset)` for each file, and turns the offsets that it reports into overall progress.
void for_each_recording(
    const std::vector<std::filesystem::path>& paths, const progress_callback& progress,
    const std::function<void(const std::filesystem::path&, const std::function<void(std::uint64_t)>&)>& read);

}  // namespace kernlight::analysis
