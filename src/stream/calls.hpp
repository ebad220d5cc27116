#pragma once

#include <array>
#include <memory>

#include "format/value_codec.hpp"
#include "stream/names.hpp"

namespace kernlight::stream {

// Of the tensors among a call's arguments. One that is passed twice counts once, and so does what a stride of 0
// repeats.
struct tensor_sizes {
  u64 bytes = 0, misaligned_bytes = 0;
  bool has_doubles = false;

  void fields(auto& visit) { visit(bytes, misaligned_bytes, has_doubles); }
};

struct call_row {
  std::string hash;
  u64 flags = 0, stream = 0;
  std::array<u64, 3> grid{};
  std::string encoded_arguments, addresses;
  format::value metrics;
  mutable std::optional<tensor_sizes> sizes;

  [[nodiscard]] const tensor_sizes& tensors() const;
  [[nodiscard]] bool is_trial() const { return (flags & format::call::trial) != 0; }
  // Null if they were not recorded. They are decoded only on demand, so a fault in them is not the whole chunk's.
  [[nodiscard]] format::value arguments(bool with_addresses = true) const try {
    return format::decode(encoded_arguments, with_addresses ? addresses : std::string_view());
  } catch (const format::malformed& fault) {
    return format::value::map{{"(malformed)", fault.what()}};
  }
};
using call_pointer = std::shared_ptr<const call_row>;

// The calls of the chunk that is being read.
class call_table {
 public:
  void define(const format::call& call, const file_names& names) {
    if (call.id == 1) calls_.resize(1);
    if (call.id != calls_.size()) throw format::malformed("a call is out of order");
    calls_.push_back(std::make_shared<call_row>(call_row{names[call.hash].text,
                                                         call.flags,
                                                         call.stream,
                                                         {call.grid_x, call.grid_y, call.grid_z},
                                                         std::string(call.arguments),
                                                         std::string(call.addresses),
                                                         format::decode(call.metrics)}));
  }

  // Null for none.
  const call_pointer& operator[](u64 id) const { return calls_[id < calls_.size() ? id : 0]; }

 private:
  std::vector<call_pointer> calls_{1};
};

}  // namespace kernlight::stream
