#pragma once

#include <vector>

namespace kernlight::stats {

// For a buffer with a limit. Once it is no longer small it takes all its room, whose pages cost nothing until they are
// used. Doubling would copy it, and touch twice as many.
template <class T>
[[gnu::always_inline]] inline void make_room(std::vector<T>& buffer, std::size_t limit) {
  constexpr std::size_t small = 2048;
  if (buffer.size() == buffer.capacity() && buffer.size() >= small) [[unlikely]]
    buffer.reserve(limit);
}

}  // namespace kernlight::stats
