#include "import/builder.hpp"

#include <fmt/format.h>

#include "format/artifacts.hpp"
#include "import/temporary.hpp"

namespace kernlight::importers {

u64 builder::name(std::string_view text, u64 parent, format::name_role role) {
  text = text.substr(0, format::max_text_bytes);
  key_.assign(reinterpret_cast<const char*>(&parent), sizeof parent).append(1, static_cast<char>(role)).append(text);
  if (const auto known = names_.find(key_); known != names_.end()) return write_name(known->second);
  if (entries_.size() >= format::max_names || name_bytes_ + text.size() > format::max_name_bytes ||
      entries_[parent].depth >= format::max_path_depth) {
    ++names_lost_;
    return parent;
  }
  const auto& [key, id] = *names_.emplace(key_, entries_.size()).first;
  entries_.push_back({std::string_view(key).substr(key.size() - text.size()), static_cast<std::uint32_t>(parent),
                      entries_[parent].depth + 1, 0, role});
  name_bytes_ += text.size();
  return write_name(id);
}

u64 builder::write_name(u64 id) {
  entry& its = entries_[id];
  if (std::exchange(its.written_in, parts_.size()) != parts_.size())
    add(format::name{id, its.parent, its.role, its.text});
  return id;
}

u64 builder::add_call(format::call call) {
  const std::string key = fmt::format("{} {} {} {} {} {} {} {}{}", call.hash, call.flags, call.grid_x, call.grid_y,
                                      call.grid_z, call.stream, call.arguments.size(), call.arguments, call.addresses);
  const auto [entry, is_new] = calls_.try_emplace(key, calls_.size() + 1);
  call.id = entry->second;
  if (is_new) writer_->add(call);
  return call.id;
}

void builder::add_artifact(const format::artifact& entry, std::string_view bytes) {
  format::store_artifact(entry, bytes, contents_, [&](const auto& record) { add(record); });
}

void builder::begin_next() {
  seal(format::checkpoint::last);
  writer_ = std::make_unique<format::writer>(), covered_until_ = 0;
  parts_.emplace_back();
  for (u64 id = 1; id < shared_names_; ++id) write_name(id);
}

std::vector<builder::part> builder::finish() {
  if (names_lost_ > 0) add(format::loss{"names, because they are too many or are nested too deep", names_lost_});
  seal(format::checkpoint::last);
  return parts_;
}

void builder::seal(u64 flags) {
  writer_->add(format::checkpoint{covered_until_, flags});
  const std::string_view bytes = writer_->seal();
  calls_.clear();
  parts_.back().bytes += bytes.size();
  if (std::fwrite(bytes.data(), 1, bytes.size(), out_) != bytes.size() || std::fflush(out_) != 0)
    fail_to_write_temporary_file();
}

}  // namespace kernlight::importers
