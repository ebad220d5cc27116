#include "import/builder.hpp"

#include <fmt/format.h>

#include <cstring>

#include "format/artifacts.hpp"

namespace kernlight::importers {

u64 builder::name(std::string_view text, u64 parent, format::name_role role) {
  text = text.substr(0, format::max_text_bytes);
  key_.assign(reinterpret_cast<const char*>(&parent), sizeof parent).append(1, static_cast<char>(role)).append(text);
  if (const auto known = names_.find(key_); known != names_.end()) return known->second;
  if (depths_.size() >= format::max_names || name_bytes_ + text.size() > format::max_name_bytes ||
      depths_[parent] >= format::max_path_depth) {
    ++names_lost_;
    return parent;
  }
  const u64 id = names_[key_] = depths_.size();
  depths_.push_back(depths_[parent] + 1);
  name_bytes_ += text.size();
  add(format::name{id, parent, role, text});
  return id;
}

u64 builder::add_call(format::call call) {
  const std::string key = fmt::format("{} {} {} {} {} {} {} {}{}", call.hash, call.flags, call.grid_x, call.grid_y,
                                      call.grid_z, call.stream, call.arguments.size(), call.arguments, call.addresses);
  const auto [entry, is_new] = calls_.try_emplace(key, calls_.size() + 1);
  call.id = entry->second;
  if (is_new) writer_.add(call);
  return call.id;
}

void builder::add_artifact(const format::artifact& entry, std::string_view bytes) {
  format::store_artifact(entry, bytes, contents_, [&](const auto& record) { add(record); });
}

void builder::finish() {
  if (names_lost_ > 0) add(format::loss{"names, because they are too many or are nested too deep", names_lost_});
  seal(format::checkpoint::last);
}

void builder::seal(u64 flags) {
  writer_.add(format::checkpoint{covered_until_, flags});
  const std::string_view bytes = writer_.seal();
  calls_.clear();
  if (std::fwrite(bytes.data(), 1, bytes.size(), out_) != bytes.size() || std::fflush(out_) != 0)
    fail_to_write_temporary_file();
}

void fail_to_write_temporary_file() {
  throw std::runtime_error(
      fmt::format("cannot write a temporary file: {}. Set TMPDIR to a folder with space.", std::strerror(errno)));
}

}  // namespace kernlight::importers
