// Modes, and the one parser of their text, `name:key=value:...`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kernlight::modes {

using u64 = std::uint64_t;

enum class probe_set : std::uint8_t { scopes, mma, waits };
enum class buffer_type : std::uint8_t { shared, global };
enum class buffer_strategy : std::uint8_t { circular, flush, accumulate };
enum class optimization : std::uint8_t { time_shift, sched_stores, sched_barriers, clock32 };

// The words for each, in the order of its values.
inline constexpr std::array<std::string_view, 3> probe_set_names = {"default", "mma", "auto"};
inline constexpr std::array<std::string_view, 2> buffer_type_names = {"shared", "global"};
inline constexpr std::array<std::string_view, 3> buffer_strategy_names = {"circular", "flush", "accumulate"};
inline constexpr std::array<std::string_view, 4> optimization_names = {"time_shift", "sched_stores", "sched_barriers",
                                                                       "clock32"};
inline constexpr std::array<std::string_view, 9> granularity_names = {
    "cta", "warp", "warp_2", "warp_4", "warp_8", "warp_group", "warp_group_2", "warp_group_4", "warp_group_8"};

struct probing {
  static constexpr u64 default_memory_cap = 256U << 20, least_memory_cap = 1U << 20;

  // These decide the probes, and so are fixed when a kernel is compiled.
  probe_set probes = probe_set::scopes;
  bool selective = false;
  std::vector<u64> units;
  std::size_t granularity = 1;  // in `granularity_names`
  buffer_strategy strategy = buffer_strategy::circular;
  buffer_type buffer = buffer_type::shared;
  u64 buffer_size = 0;
  std::vector<optimization> optimizations;
  bool snapped = false;

  // These apply when it runs.
  std::vector<std::string> kernels;
  std::optional<std::pair<u64, u64>> ctas;  // the first and the last
  u64 every = 1, memory_cap = default_memory_cap;
  std::optional<bool> keeps_few;  // launches with a track for each warp. Unless it is given, `auto` does

  bool operator==(const probing&) const = default;
  [[nodiscard]] bool has(optimization which) const;
  [[nodiscard]] unsigned warps_in_unit() const;
  [[nodiscard]] bool selects(std::string_view kernel) const;
  // With the defaults for all that applies when a kernel runs.
  [[nodiscard]] probing for_compiler() const;
};

struct sampling {
  u64 interval = 1000;
  bool serialized = false;
  bool is_chosen = false;  // otherwise the sampler raises the interval before a launch that could overflow it

  bool operator==(const sampling& other) const { return interval == other.interval && serialized == other.serialized; }
  // The hardware samples every 2^exponent cycles.
  [[nodiscard]] unsigned exponent() const;
};

struct counting {
  // Above the longest, a counter of 32 bits could wrap within a sample.
  static constexpr u64 shortest_ns = 1'000, longest_ns = 10'000'000;
  u64 interval_ns = 20'000;

  bool operator==(const counting&) const = default;
};

using mode = std::variant<probing, sampling, counting>;

// Throws std::invalid_argument, which lists what is valid.
mode parse(std::string_view text);
std::string to_string(const mode& which);

// One sentence for each option that cannot apply to the others.
std::vector<std::string> warnings_of(const mode& which);

// What a session has: at most one of each kind.
struct selection {
  std::optional<probing> probes;
  std::optional<sampling> samples;
  std::optional<counting> counters;

  bool operator==(const selection&) const = default;
  // Throws std::invalid_argument.
  void add(const mode& another);
  [[nodiscard]] std::vector<mode> all() const;
};

}  // namespace kernlight::modes
