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
  explicit builder(std::FILE* out) : out_(out) {}

  // Past the format's limits it counts a loss and returns `parent`.
  u64 name(std::string_view text, u64 parent = 0, format::name_role role = format::name_role::text);

  template <class Record>
  void add(const Record& record) {
    operators_ += std::is_same_v<Record, format::operator_call> ? 1 : 0;
    launches_ += std::is_same_v<Record, format::launch> ? 1 : 0;
    writer_.add(record);
    if (writer_.full()) seal(0);
  }
  // The record that uses the id must be added next.
  u64 add_call(format::call call);
  void add_artifact(const format::artifact& entry, std::string_view bytes);

  void covers(u64 time) { covered_until_ = std::max(covered_until_, time); }
  void finish();
  [[nodiscard]] u64 operators() const { return operators_; }
  [[nodiscard]] u64 launches() const { return launches_; }

 private:
  void seal(u64 flags);

  std::FILE* out_;
  format::writer writer_;
  std::unordered_map<std::string, u64> names_, calls_;
  std::vector<std::uint32_t> depths_{0};
  std::unordered_set<u64> contents_;
  std::string key_;
  u64 covered_until_ = 0, name_bytes_ = 0, names_lost_ = 0, operators_ = 0, launches_ = 0;
};

// With the cause that errno has.
[[noreturn]] void fail_to_write_temporary_file();

}  // namespace kernlight::importers
