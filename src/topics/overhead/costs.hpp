// What recording costs the host, by docs/performance.md.
#pragma once

#include "stream/inputs.hpp"

namespace kernlight::topics {

inline constexpr std::uint64_t per_launch_ns = 2'500, per_replayed_kernel_ns = 1'300, per_scope_ns = 200;
inline constexpr std::uint64_t per_launch_when_paused_ns = per_launch_ns / 2;

inline std::uint64_t per_operator_ns(const stream::input& file) { return file.is_foreign ? 4'400 : 1'200; }

}  // namespace kernlight::topics
