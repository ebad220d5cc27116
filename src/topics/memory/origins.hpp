// From the ids of a block's site and owner to a place.
#pragma once

#include "topics/memory/memory.hpp"

namespace kernlight::topics {

struct block_origin {
  std::uint32_t site = 0, owner = 0;
  format::allocator from = format::allocator::tensor;

  static block_origin of(const format::allocation& row) {
    return {static_cast<std::uint32_t>(row.site), static_cast<std::uint32_t>(row.owner), row.from};
  }
  auto operator<=>(const block_origin&) const = default;
};

class origin_places {
 public:
  explicit origin_places(stream::context& in) : in_(in) {}

  memory_place operator()(const block_origin& origin);

 private:
  void add_native_caller(u64 frames, memory_place& place);
  const code::origin& lines_of(u64 frame);

  stream::context& in_;
  std::map<u64, code::origin> lines_;
};

}  // namespace kernlight::topics
