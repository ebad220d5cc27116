#include "cuda/cubin_store.hpp"

#include <filesystem>
#include <fstream>

#include "code/line_table.hpp"
#include "cuda/sampled_context.hpp"
#include "format/artifacts.hpp"

namespace kernlight::cuda {
namespace {

constexpr std::size_t most_kept_bytes = 512U << 20, most_source_bytes = 4U << 20;

// Of Python files, only the kernels' own functions are kept, with their compilations.
std::set<std::string> cuda_sources_of(std::string_view cubin, std::string_view function) try {
  std::set<std::string> files;
  for (const auto& [offset, from] : read_line_table(code::cubin(cubin), code::source_table, function)) {
    for (const code::source_line& place : from) {
      if (!code::is_in_library(place) && !place.file.ends_with(".py")) files.insert(place.file);
    }
  }
  return files;
} catch (const code::bad_cubin&) {
  return {};
}

void write_source(record::sink& file, record::u32 owner, const std::string& path) {
  std::error_code failure;
  const auto size = std::filesystem::file_size(path, failure);
  std::string bytes(failure || size > most_source_bytes ? 0 : size, '\0');
  const bool is_read = !bytes.empty() && std::ifstream(path).read(bytes.data(), std::ssize(bytes));
  file.add_artifact({.owner = owner,
                     .role = format::role_of_source(path),
                     .path = path,
                     .missing = is_read ? "" : "it could not be read where the program ran, or is over 4 MiB"},
                    bytes);
}

}  // namespace

void cubin_store::keep(std::uint32_t module, std::string_view cubin) {
  sync::guard lock(mutex_);
  if (loaded_.contains(module)) [[likely]]
    return;
  lock.unlock();
  const std::uint64_t checksum = sampled_context::checksum_of(cubin);
  lock.lock();
  loaded_[module] = checksum;
  if (cubins_.contains(checksum) || cubin.size() > format::max_artifact_bytes || !make_room(cubin.size())) return;
  cubins_[checksum] = std::make_shared<const std::string>(cubin);
  bytes_ += cubin.size();
}

bool cubin_store::make_room(std::size_t bytes) {
  if (bytes_ + bytes <= most_kept_bytes) return true;
  std::set<std::uint64_t> in_use;
  for (const auto& [module, checksum] : loaded_) in_use.insert(checksum);
  std::erase_if(cubins_, [&](const auto& each) { return !in_use.contains(each.first); });
  bytes_ = 0;
  for (const auto& [checksum, cubin] : cubins_) bytes_ += cubin->size();
  return bytes_ + bytes <= most_kept_bytes;
}

void cubin_store::module_unloading(std::uint32_t module) {
  const sync::guard lock(mutex_);
  loaded_.erase(module);
}

void cubin_store::clear() {
  const sync::guard lock(mutex_);
  loaded_.clear();
  cubins_.clear();
  bytes_ = 0;
}

std::shared_ptr<const std::string> cubin_store::find(std::uint64_t checksum) {
  const sync::guard lock(mutex_);
  const auto found = cubins_.find(checksum);
  return found == cubins_.end() ? nullptr : found->second;
}

void cubin_store::write(record::sink& file, std::uint64_t checksum, std::uint32_t function) {
  const record::u32 owner = record::names.intern(format::owner_of_cubin(checksum));
  if (!file.first_sight_of(record::both(owner, function))) return;
  const auto cubin = find(checksum);
  const char* missing = !file.keeps(options::source) ? "it was left out. Record without --no-source"
                        : !cubin
                            ? "it is over 64 MiB, or ran only in a graph from before the session. Use `kernlight run`"
                            : "";
  if (file.first_sight_of(owner)) {
    file.add_artifact({.owner = owner, .role = "cubin", .missing = missing}, cubin ? *cubin : std::string_view());
  }
  if (*missing != '\0') return;
  for (const std::string& path : cuda_sources_of(*cubin, record::names[function].text)) write_source(file, owner, path);
}

}  // namespace kernlight::cuda
