#include "stream/artifacts.hpp"

#include "format/hash.hpp"

namespace kernlight::stream {

constexpr std::size_t most_roles = 1024;

void artifact_store::add(const std::string& owner, const format::artifact& entry) {
  if (entry.bytes > format::max_artifact_bytes) throw format::malformed("a stored file is over the limit of 64 MiB");
  std::vector<artifact_row>& rows = rows_[owner];
  const artifact_row row{std::string(entry.role), std::string(entry.path), std::string(entry.missing), entry.content,
                         entry.bytes};
  const auto known = std::find_if(rows.begin(), rows.end(), [&](const auto& each) { return each.role == row.role; });
  if (known == rows.end()) {
    if (rows.size() < most_roles) rows.push_back(row);
  } else if (!known->missing.empty()) {
    *known = row;
  }
}

void artifact_store::add(const format::content& piece, const input& file, format::reader::position chunk) {
  if (piece.offset == 0) places_.try_emplace(piece.id, place{file, chunk});
}

void artifact_store::merge(const artifact_store& other) {
  for (const auto& [owner, rows] : other.rows_) {
    for (const artifact_row& row : rows) add(owner, {0, row.role, row.path, row.content, row.bytes, row.missing});
  }
  places_.insert(other.places_.begin(), other.places_.end());
}

const std::vector<artifact_row>& artifact_store::of(const std::string& owner) const {
  static const std::vector<artifact_row> none;
  const auto found = rows_.find(owner);
  return found == rows_.end() ? none : found->second;
}

const artifact_row* artifact_store::find(const std::string& owner, std::string_view role) const {
  for (const artifact_row& row : of(owner)) {
    if (row.role == role) return &row;
  }
  return nullptr;
}

std::optional<std::string> artifact_store::load(const std::string& owner, std::string_view role) const {
  const artifact_row* row = find(owner, role);
  if (row == nullptr || !row->missing.empty()) return std::nullopt;
  std::string whole;
  const auto extend = [&] {
    const std::size_t before = whole.size();
    for (auto next = recent_.find({row->content, whole.size()});
         next != recent_.end() && !next->second.empty() && whole.size() < row->bytes;
         next = recent_.find({row->content, whole.size()})) {
      whole += next->second;
    }
    return whole.size() > before;
  };
  extend();
  if (const auto start = places_.find(row->content); whole.size() < row->bytes && start != places_.end()) {
    format::reader file(start->second.file.data);
    file.go_to(start->second.chunk);
    const auto keep = [&](const format::content& piece) { recent_[{piece.id, piece.offset}] = piece.bytes; };
    whole.clear();
    do {
      recent_.clear();
    } while (file.read_chunk(keep) && extend() && whole.size() < row->bytes);
  }
  return format::hash(whole) == row->content ? std::optional(std::move(whole)) : std::nullopt;
}

}  // namespace kernlight::stream
