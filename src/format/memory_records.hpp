// The records of memory. See records.hpp for the rules of all records.
#pragma once

#include <string_view>

#include "format/columns.hpp"

namespace kernlight::format {

// The first three are PyTorch's caching allocator's: a block, and the two kinds of segment from which it cuts those.
enum class allocator : std::uint8_t {
  tensor = 0,
  segment = 1,
  expandable_segment = 2,
  device = 3,  // cudaMalloc
  pool = 4,    // cudaMallocAsync
  mapped = 5,  // cuMemMap
  managed = 6,
  pinned = 7
};

constexpr bool is_segment(allocator from) {
  return from == allocator::segment || from == allocator::expandable_segment;
}

enum class memory_action : std::uint8_t {
  allocate = 0,
  release = 1,
  fail = 2,      // `bytes` were asked for
  identify = 3,  // says what a live block is used for
  open = 4,      // all that came before on this device is void, and the blocks that are known to be live follow
  hold = 5,      // one of those
  peak = 6       // the totals at a moment whose allocations are not in the file
};

enum class memory_use : std::uint8_t {
  unknown = 0,
  parameter = 1,
  gradient = 2,
  optimizer_state = 3,
  kept_loss = 4  // a backward pass began at it, and the program has it still, with its graph, some passes later
};

// The rows of one device are in the order in which things happened.
struct allocation {
  static constexpr u64 kind = 31;
  static constexpr std::string_view exported_as = "allocations";
  static constexpr u64 of_graph = 1;  // flag: a segment of a graph's private pool
  static constexpr u64 repeats = 2;   // flag: it tells nothing new to a reader that has all the rows before it
  static constexpr u64 partial = 4;   // flag of `open`: CUDA's own allocations have not all been seen
  u64 time = 0, device = 0;
  memory_action action = memory_action::allocate;
  allocator from = allocator::tensor;
  u64 address = 0, bytes = 0;
  u64 site = 0;
  u64 owner = 0;  // a parameter's module, or the native frames that called CUDA
  memory_use use = memory_use::unknown;
  u64 flags = 0;
  u64 allocated = 0, reserved = 0;  // the caching allocator's totals afterwards
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::number("device", r.device), as::number("action", r.action),
      as::number("allocator", r.from), as::number("address", delta{r.address}), as::number("bytes", r.bytes),
      as::path("site", r.site), as::path("owner", r.owner), as::number("use", r.use), as::number("flags", r.flags),
      as::number("allocated_bytes", delta{r.allocated}), as::number("reserved_bytes", delta{r.reserved}));
  }
};

// What the driver says of a device's memory.
struct memory_reading {
  static constexpr u64 kind = 32;
  static constexpr std::string_view exported_as = "memory_readings";
  u64 time = 0, device = 0, total = 0, free = 0;
  u64 unexplained = 0;  // in use, but by no allocation that was seen
  u64 process = 0;      // in use by this process
  u64 limit = 0;        // that the program has set for the caching allocator
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::number("device", r.device), as::number("total_bytes", r.total),
      as::number("free_bytes", r.free), as::number("unexplained_bytes", r.unexplained),
      as::maybe("process_bytes", r.process), as::maybe("limit_bytes", r.limit));
  }
};

}  // namespace kernlight::format
