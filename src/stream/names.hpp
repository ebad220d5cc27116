#pragma once

#include <string>
#include <vector>

#include "format/records.hpp"

namespace kernlight::stream {

using format::u64;

// The names of one file, checked against the format's limits. A name that was lost with a damaged chunk reads as
// a placeholder at the root.
class file_names {
 public:
  struct entry {
    std::string text;
    std::uint32_t parent = 0, depth = 0;
    format::name_role role = format::name_role::scope;
    bool defined = false;
  };

  // Throws format::malformed.
  void define(const format::name& name);

  const entry& operator[](u64 id) const {
    return id < entries_.size() && entries_[id].defined ? entries_[id] : unknown_;
  }
  // Of a value, which is a name or stands in its record.
  [[nodiscard]] std::string_view text_of(u64 id, std::string_view own) const {
    return id == 0 ? own : (*this)[id].text;
  }
  // Such as "step/forward".
  [[nodiscard]] std::string joined(u64 path) const;

 private:
  std::vector<entry> entries_{{.text = "", .defined = true}};
  entry unknown_{.text = "(unknown)", .depth = 1};
  u64 bytes_ = 0;
};

// The C++ name of a mangled symbol. Any other text comes back as it is.
std::string demangle(const std::string& symbol);

// Whether it moves data between ranks, or waits for them. It takes the demangled name.
bool is_collective(std::string_view kernel);

// Such as "copy pinned to device".
std::string transfer_name(const format::transfer& transfer);

}  // namespace kernlight::stream
