#include "record/ended_files.hpp"

#include "format/outline.hpp"
#include "record/chunk_file.hpp"
#include "record/job.hpp"

namespace kernlight::record {
namespace fs = std::filesystem;

std::vector<fs::path> siblings_of(const fs::path& main, const std::regex& tag) {
  constexpr std::string_view ending = ".klt";
  std::string prefix = sibling_path(main, "").filename();
  prefix.resize(prefix.size() - ending.size());
  std::vector<fs::path> found;
  std::error_code ignored;
  for (fs::directory_iterator each(main.parent_path(), ignored), end; each != end; each.increment(ignored)) {
    const std::string name = each->path().filename();
    if (!name.starts_with(prefix) || !name.substr(prefix.size()).ends_with(ending)) continue;
    if (std::regex_match(name.substr(prefix.size(), name.size() - prefix.size() - ending.size()), tag))
      found.push_back(each->path());
  }
  std::sort(found.begin(), found.end());
  return found;
}

std::size_t cap_ended_workers(const fs::path& main, u64 rank_plus_one, u64 max_bytes, u64 coming_bytes) {
  constexpr u64 least_on_disk = 4096;
  struct candidate {
    fs::file_time_type written;
    u64 bytes;
    fs::path path;
  };
  std::vector<candidate> files;
  u64 total = coming_bytes;
  std::error_code failure;
  for (fs::path& path : siblings_of(main, std::regex(R"(pid\d+(-\d+)?(\.snapshot\d+)?)"))) {
    const u64 bytes = std::max<u64>(file_size(path, failure), least_on_disk);
    if (failure || is_symlink(path, failure)) continue;
    total += bytes;
    files.push_back({last_write_time(path, failure), bytes, std::move(path)});
  }
  if (total <= max_bytes) return 0;

  std::sort(files.begin(), files.end(), [](const auto& a, const auto& b) { return a.written > b.written; });
  const std::string host = host_name();
  std::size_t deleted = 0;
  total = coming_bytes;
  for (const candidate& each : files) {
    const auto its = format::outline_of(each.path);
    if (!its || (its->process.flags & format::process::shares_cap) == 0 || its->process.rank_plus_one != rank_plus_one)
      continue;
    // Another host's lock may not show here.
    if (is_in_use(each.path) || (its->host != host && !its->is_finalized())) continue;
    total += each.bytes;
    if (total > max_bytes && fs::remove(each.path, failure)) ++deleted;
  }
  return deleted;
}

void mark_as_failed(const fs::path& path, u64 run) noexcept try {
  const auto its = format::outline_of(path);
  if (!its || its->process.run != run || its->has_failed()) return;
  if (auto file = output_file::reopen(path))
    append_checkpoint(*file, {its->end.time, its->end.flags | format::checkpoint::failed}, its->chunks);
} catch (const std::exception&) {
  return;  // it stays a whole recording, which a restart may replace
}

}  // namespace kernlight::record
