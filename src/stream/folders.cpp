#include "stream/open.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "format/framing.hpp"
#include "import/importers.hpp"
#include "json/text_stream.hpp"
#include "text/scan.hpp"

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

// Before the ending of a compressor, if it has one.
bool ends_in(const fs::path& path, std::string_view endings) {
  for (; !endings.empty(); endings = text::after(endings, " ")) {
    const fs::path known = text::before(endings, " ");
    if (path.extension() == known || path.stem().extension() == known) return true;
  }
  return false;
}

bool is_a_log(const fs::path& path) {
  json::text_stream text(path);
  return importers::recognise(text) != nullptr;
}

// JAX writes plugins/profile/TIME/HOST.trace.json.gz, and the hosts of one run may differ in their TIME.
std::vector<fs::path> newest_of_jax(const fs::path& folder, std::vector<left_out_file>& left_out) {
  std::vector<fs::path> all;
  std::error_code ignored;
  for (const fs::path& runs : {folder / "plugins/profile", folder / "profile", folder}) {
    if (canonical(runs, ignored).parent_path().filename() != "plugins") continue;
    for (const auto& run : fs::directory_iterator(runs, ignored)) {
      for (const auto& entry : fs::directory_iterator(run, ignored)) {
        if (text::has_any(entry.path().filename().native(), ".trace.json")) all.push_back(entry.path());
      }
    }
  }
  std::ranges::sort(all, std::greater());
  std::set<fs::path> hosts;
  std::erase_if(all, [&](const fs::path& each) {
    const bool is_older = !hosts.insert(each.filename()).second;
    if (is_older) left_out.push_back({each, "of an earlier run"});
    return is_older;
  });
  return all;
}

// JAX and nsys each write one run in two forms.
void drop_second_forms(std::vector<fs::path>& traces, std::vector<left_out_file>& left_out) {
  std::set<fs::path> exported;
  for (const fs::path& each : traces) {
    if (ends_in(each, ".sqlite")) exported.insert(each.extension() == ".sqlite" ? each.stem() : each.stem().stem());
  }
  const bool has_hosts =
      std::ranges::any_of(traces, [](const auto& each) { return each.native().ends_with(".trace.json.gz"); });
  std::erase_if(traces, [&](const fs::path& each) {
    const bool is_second = ends_in(each, ".nsys-rep .qdrep") ? exported.contains(each.stem())
                                                             : has_hosts && each.filename() == "perfetto_trace.json.gz";
    if (is_second) left_out.push_back({each, "another form of the same trace"});
    return is_second;
  });
}

std::vector<fs::path> files_in(const fs::path& folder, std::vector<left_out_file>& left_out) {
  std::vector<fs::path> found, logs, traces;
  std::error_code failure, ignored;
  for (const auto& entry : fs::directory_iterator(folder, failure)) {
    if (entry.is_directory(ignored)) continue;
    const fs::path& path = entry.path();
    if (path.extension() == ".klt" || path.native().ends_with(".klt.gz") ||
        (entry.is_regular_file(ignored) && begins_as_recording(path))) {
      found.push_back(path);
    } else if (ends_in(path, ".ndjson")) {
      logs.push_back(path);
    } else if (ends_in(path, ".json .hatchet .chrome_trace .sqlite .nsys-rep .qdrep")) {
      traces.push_back(path);
    }
  }
  if (found.empty() && std::ranges::any_of(logs, is_a_log)) found = logs;
  if (found.empty()) {
    found = newest_of_jax(folder, left_out);
    drop_second_forms(traces, left_out);
    for (const auto* more : {&traces, &logs}) found.insert(found.end(), more->begin(), more->end());
  }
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

// An empty or mangled file under such a name is a fault.
bool is_named_as_trace(const fs::path& path) {
  return !ends_in(path, ".json .ndjson .sqlite") ||
         text::has_any(path.filename().native(), ".trace.json _trace.json triton_trace");
}

}  // namespace

std::vector<input> find_files(const std::vector<std::string>& arguments, std::vector<left_out_file>& left_out) {
  std::vector<input> files;
  std::map<fs::path, std::size_t> seen;
  std::error_code ignored;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const fs::path argument = arguments[at];
    const bool is_folder = fs::is_directory(argument, ignored);
    for (const fs::path& path : is_folder ? files_in(argument, left_out) : std::vector{argument}) {
      const fs::path identity = fs::canonical(path, ignored);
      const auto [known, is_new] = seen.try_emplace(identity, files.size());
      if (identity.empty() || is_new) {
        files.emplace_back(path).folder = is_folder ? at + 1 : 0;
      } else if (!is_folder) {
        files[known->second].folder = 0;
      }
    }
  }
  for (input& each : files) each.may_be_no_trace = each.folder != 0 && !is_named_as_trace(each.path);
  return files;
}

}  // namespace kernlight::stream
