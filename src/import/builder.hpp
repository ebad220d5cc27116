#pragma once

#include <cstdio>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "format/writer.hpp"

namespace kernlight::importers {

using format::u64;

// Writes what an importer reads as a recording, which every command then takes like any other.
class builder {
 public:
  // One recording. Each follows the one before.
  struct part {
    u64 bytes = 0, operators = 0, launches = 0;
  };

  explicit builder(std::FILE* out) : out_(out) {}

  // Past the format's limits it counts a loss and returns `parent`.
  u64 name(std::string_view text, u64 parent = 0, format::name_role role = format::name_role::text);
  [[nodiscard]] std::string_view text_of(u64 name) const { return entries_[name].text; }

  template <class Record>
  void add(const Record& record) {
    parts_.back().operators += std::is_same_v<Record, format::operator_call> ? 1 : 0;
    parts_.back().launches += std::is_same_v<Record, format::launch> ? 1 : 0;
    writer_->add(record);
    if (writer_->full()) seal(0);
  }
  // The record that uses the id must be added next.
  u64 add_call(format::call call);
  void add_artifact(const format::artifact& entry, std::string_view bytes);

  void covers(u64 time) { covered_until_ = std::max(covered_until_, time); }
  // For a file with several processes. Each later recording has the names that are made up to `share_names`.
  void share_names() { shared_names_ = entries_.size(); }
  void begin_next();
  std::vector<part> finish();

 private:
  struct entry {
    std::string_view text;
    std::uint32_t parent = 0, depth = 0;
    std::uint32_t written_in = 0;  // the latest part that has it, from 1
    format::name_role role = format::name_role::text;
  };

  u64 write_name(u64 id);
  void seal(u64 flags);

  std::FILE* out_;
  std::unique_ptr<format::writer> writer_ = std::make_unique<format::writer>();
  std::unordered_map<std::string, u64> names_, calls_;
  std::vector<entry> entries_{1};
  std::vector<part> parts_{1};
  std::unordered_set<u64> contents_;
  std::string key_;
  u64 covered_until_ = 0, name_bytes_ = 0, names_lost_ = 0, shared_names_ = 0;
};

}  // namespace kernlight::importers
