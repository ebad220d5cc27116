// What a thread hands to the collector: a header word, then the words listed with its type. Times are ticks.
#pragma once

#include "format/limits.hpp"
#include "record/clock.hpp"

namespace kernlight::record {

// Names the set of sessions that were active when something began. 0: none was.
using audience_id = u32;

enum class event : std::uint8_t {
  enter,     // start
  exit,      // start, end
  metric,    // its scope's start, name, value; `detail` is the value's type
  launch,    // time, correlation | name << 32, Python path; `detail` is the operation
  withdraw,  // time, correlation
};

// The `detail` of an enter.
inline constexpr u32 cpu_timed = 1;
inline constexpr u32 floating = 2;

struct event_header {
  event type;
  u32 detail = 0, path = 0;
  audience_id audience = 0;

  [[nodiscard]] u64 pack() const { return static_cast<u64>(type) | detail << 8 | path << 12 | u64{audience} << 32; }
  static event_header unpack(u64 word) {
    const auto low = static_cast<u32>(word);
    return {static_cast<event>(low & 0xff), (low >> 8) & 0xf, low >> 12, static_cast<u32>(word >> 32)};
  }
};
static_assert(format::max_names <= 1U << 20, "a path must fit the header's 20 bits");

}  // namespace kernlight::record
