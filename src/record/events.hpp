// What a thread hands to the collector: a header word, then the words listed with its type. Times are ticks.
#pragma once

#include <type_traits>

#include "format/limits.hpp"
#include "format/memory_records.hpp"
#include "record/clock.hpp"

namespace kernlight::record {

// A metric's text and a measurement's metadata are a word: a name's id, or the size of the pieces before << 32.

// Names the set of sessions that were active when something began. 0: none was.
using audience_id = u32;

enum class event : std::uint8_t {
  enter,             // start
  exit,              // start, end
  metric,            // its scope's start, name | Python path << 32, value; `detail` is the value's type
  launch,            // time, correlation | name << 32, Python path | stream << 32, site | inputs << 32;
                     // `detail` is the operation
  described_launch,  // the same, then the size of a packed call and its bytes
  withdraw,          // time, correlation
  operation,         // time, Python path
  measurement,       // time, source | name << 32, metadata, value
  call,              // start, its ticks | inputs << call_tick_bits; the path is its site
  long_call,         // start, end, inputs | the thread on which it began << 32
  wait,              // start and end in nanoseconds, name; the path is its site, and `detail` its cause
  step,              // time
  paced_step,        // index, end and duration in nanoseconds; the path is its scope, and `detail` has its tracing and,
                     // above two bits, its source
  block,  // time, address, bytes << 8 | device, allocated, reserved; the path is its site, and `detail` 1 for a release
  memory,      // a `memory_event`
  collective,  // time, its work if the host runs it, then the size and the bytes of a `collective_call`, whose path is
               // both of a position's
  collective_return,
  collective_end,  // work, start, end; `detail` is 1 if it has failed
  text,  // the size and the bytes of a piece of the next metric's or measurement's text; `detail` is 1 for the first
         // piece
};

inline constexpr u32 call_tick_bits = 44;

// The `detail` of an enter. On an exit, `floating` takes that back: the scope has nested after all.
inline constexpr u32 cpu_timed = 1;
inline constexpr u32 floating = 2;
inline constexpr u32 may_leak = 4;
inline constexpr u32 instant = 8;

constexpr u64 both(u32 low_half, u32 high_half) { return low_half | u64{high_half} << 32; }
constexpr u32 low(u64 word) { return static_cast<u32>(word); }
constexpr u32 high(u64 word) { return static_cast<u32>(word >> 32); }

struct event_header {
  event type;
  u32 detail = 0, path = 0;
  audience_id audience = 0;

  [[nodiscard]] u64 pack() const { return static_cast<u64>(type) | detail << 8 | path << 12 | u64{audience} << 32; }
  static event_header unpack(u64 word) {
    return {static_cast<event>(word & 0xff), (low(word) >> 8) & 0xf, low(word) >> 12, high(word)};
  }
};
static_assert(format::max_names <= 1U << 20, "a path must fit the header's 20 bits");

struct memory_event {
  enum class type : std::uint8_t {
    row,
    reading,      // of total, free, process and limit, in the four amounts
    context_end,  // all that it allocated is gone
    missed        // `flags` says which allocations were not followed for a while
  };
  static constexpr std::uint8_t of_tensors = 1, of_driver = 2;

  u64 ticks = 0, address = 0, bytes = 0, allocated = 0, reserved = 0;
  u32 site = 0, owner = 0;
  u32 context = 0;
  audience_id audience = 0;
  std::uint16_t device = 0;
  type what = type::row;
  format::memory_action action = format::memory_action::allocate;
  format::allocator from = format::allocator::tensor;
  format::memory_use use = format::memory_use::unknown;
  std::uint16_t flags = 0;
};

inline constexpr std::size_t memory_event_words = sizeof(memory_event) / sizeof(u64);
static_assert(std::has_unique_object_representations_v<memory_event>);

}  // namespace kernlight::record
