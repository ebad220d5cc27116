// What the arguments of a kernel in a torch.profiler trace say of its collective.
#pragma once

#include "import/builder.hpp"
#include "json/reader.hpp"

namespace kernlight::importers {

class torch_collective {
 public:
  void clear();
  // False, with nothing read, if the key is not one of these.
  bool read(std::string_view key, json::reader& json);

  [[nodiscard]] bool has_group() const { return is_set_ && !(texts_[group].empty() && texts_[members].empty()); }
  // Of all but its sequence number.
  [[nodiscard]] u64 hash() const;
  [[nodiscard]] u64 sequence() const;
  // Nothing if its group has one rank.
  [[nodiscard]] std::optional<format::collective_call> call(std::string_view kernel, builder& out) const;

 private:
  enum field : std::uint8_t { word, dtype, inputs, outputs, ranks, group, description, members, from, to, number };

  std::array<std::string, number + 1> texts_;
  bool is_set_ = false;
};

}  // namespace kernlight::importers
