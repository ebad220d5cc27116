#include "stream/open.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "format/framing.hpp"
#include "json/text_stream.hpp"

namespace kernlight::stream {
namespace fs = std::filesystem;
namespace {

// A folder may hold a data set too, so little is read of what is not compressed.
bool begins_as_recording(const fs::path& path) {
  std::string head(8, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  if (!json::text_stream::is_compressed(head)) return format::has_file_magic(head);
  return format::has_file_magic(json::text_stream(path).window());
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> found, logs, traces;
  std::error_code failure, ignored;
  for (const auto& entry : fs::directory_iterator(folder, failure)) {
    if (entry.is_directory(ignored)) continue;
    const fs::path& path = entry.path();
    const auto ends_in = [&](const char* known) {
      return path.extension() == known || path.stem().extension() == known;
    };
    if (path.extension() == ".klt" || path.native().ends_with(".klt.gz") ||
        (entry.is_regular_file(ignored) && begins_as_recording(path))) {
      found.push_back(path);
    } else if (ends_in(".ndjson")) {
      logs.push_back(path);
    } else if (ends_in(".json") || ends_in(".hatchet") || ends_in(".chrome_trace")) {
      traces.push_back(path);
    }
  }
  if (found.empty()) found = logs.empty() ? traces : logs;
  if (failure) {
    throw std::runtime_error(
        fmt::format("cannot list {}: {}. Check its permissions.", folder.string(), failure.message()));
  }
  if (found.empty()) {
    throw std::runtime_error(fmt::format(
        "the folder {} holds no recording (*.klt). Name the file, or make one with `kernlight run`.", folder.string()));
  }
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace

std::vector<input> find_files(const std::vector<std::string>& arguments) {
  std::vector<input> files;
  std::map<fs::path, std::size_t> seen;
  std::error_code ignored;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const fs::path argument = arguments[at];
    const bool is_folder = fs::is_directory(argument, ignored);
    for (const fs::path& path : is_folder ? files_in(argument) : std::vector{argument}) {
      const fs::path identity = fs::canonical(path, ignored);
      const auto [known, is_new] = seen.try_emplace(identity, files.size());
      if (identity.empty() || is_new) {
        files.emplace_back(path).folder = is_folder ? at + 1 : 0;
      } else if (!is_folder) {
        files[known->second].folder = 0;
      }
    }
  }
  return files;
}

}  // namespace kernlight::stream
