// The events of another tool's timeline. They come in any order, so they are kept, a few words each, and joined at the
// end.
#pragma once

#include <deque>
#include <optional>

#include "import/builder.hpp"
#include "import/torch_events.hpp"

namespace kernlight::importers {

struct foreign_trace {
  using u32 = std::uint32_t;
  using time = std::int64_t;
  static constexpr u32 none = ~u32{0};

  // What many spans have in common.
  struct kind {
    std::string name;
    torch_meaning meaning;
    u64 forward_thread = 0;
    u32 thread = 0, inputs = 0;
    u32 step = 0;  // the same for all kinds of one category and name
    bool is_scope = false;
  };
  struct span {
    time start, duration;
    u32 kind;
    u32 number;  // the low bits of an operator's sequence number, or of a copy's correlation
  };
  // A call of the driver or runtime.
  struct call {
    time start;
    u64 correlation;
    u32 thread, path = 0, site = 0, inputs = 0;
  };
  struct work {
    time start, duration;
    u64 correlation;
    u32 shape, path;  // the path is given by some tools
  };
  // What many pieces of work have in common. Its times are not used.
  struct shape {
    std::optional<format::kernel> kernel;
    format::transfer transfer;
    std::optional<format::collective_call> collective;  // that the kernel runs
  };
  struct allocation {
    time start;
    u64 address, bytes, allocated, reserved;
    u32 thread;
    std::uint16_t device;
    format::memory_action action;
  };
  struct thread {
    std::string process, id, name;
  };

  std::deque<span> spans, floating;
  std::deque<call> calls;
  std::deque<work> works;
  std::deque<allocation> allocations;
  std::vector<shape> shapes;
  std::unordered_map<u64, u64> sequences;  // of collectives, by correlation. Only newer traces have them
  std::vector<thread> threads;
  std::vector<kind> kinds;
  format::process process;
  std::string host, writer = "a Chrome trace";

  // Nests the spans of each thread into scopes and sites, and puts each piece of work under those of its call.
  void write(builder& out);
};

}  // namespace kernlight::importers
