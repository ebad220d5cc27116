#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace kernlight::record {

enum class loss : std::uint8_t {
  overflow,
  names,
  depth,
  gpu_dropped,
  gpu_untimed,
  memory,
  arguments,
  probe_pool,
  probe_overwritten,
  probe_unfinished,
  samples,
  sites,
  collectives
};

inline constexpr std::array<std::string_view, 13> loss_texts = {
    "host events, because the program made them faster than they could be written",
    "names, because the process has used up the limit of a million; put changing values in metrics, not in names",
    "scopes nested deeper than 1024",
    "GPU records that CUPTI dropped, or that came faster than they could be written",
    "GPU records that came without times",
    "events, because the process was out of memory",
    "sets of arguments whose description was over the limit of 15 KiB",
    "events of probes, because their pool was full; raise memory_cap, or narrow the mode with kernels, ctas or every",
    "events of probes that a circular buffer overwrote; use buffer_strategy=flush or accumulate, or raise buffer_size",
    "records of probes that a warp never finished",
    "PC samples, because they came faster than they could be taken; raise the interval",
    "places from which operators were called, past the limit of half a million; keep changing values out of ranges' "
    "names",
    "collectives, because more than 65,536 had not finished",
};

constexpr std::string_view text_of(loss kind) { return loss_texts[static_cast<std::size_t>(kind)]; }

// Any thread adds; the collector takes the counts and writes them to every open session.
inline std::array<std::atomic<std::uint64_t>, loss_texts.size()> loss_counts{};

inline void count_loss(loss kind, std::uint64_t count = 1) {
  loss_counts[static_cast<std::size_t>(kind)].fetch_add(count, std::memory_order_relaxed);
}

}  // namespace kernlight::record
