#pragma once

#include <cstdint>
#include <string_view>

// Inlined, so that the library in the user's process needs no libxxhash.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace kernlight::format {

inline std::uint64_t hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace kernlight::format
