// The blocks of memory that are live. With them, a file can begin at any moment with an opening balance.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "record/events.hpp"

namespace kernlight::record {

class memory_ledger {
 public:
  using row_taker = std::function<void(const format::allocation&)>;

  // Each gives the rows that the event comes to, which may be none.
  void apply(const memory_event& event, u64 time, const row_taker& take);
  void end_context(u32 context, u64 time, const row_taker& take);
  format::memory_reading read(const memory_event& event, u64 time);
  void forget(unsigned which);

  // An `open` row, and a `hold` for each block, or for the largest `most`.
  void open(u64 device, u64 time, u64 flags, std::size_t most, const row_taker& take);
  [[nodiscard]] std::optional<format::memory_reading> last_reading(u64 device) { return devices_[device].reading; }
  // Whether the caching allocator has taken more from a device since this was last asked.
  bool has_grown() { return std::exchange(has_grown_, false); }

 private:
  struct block {
    u64 bytes = 0;
    u32 site = 0, owner = 0, context = 0;
    std::uint16_t device = 0, flags = 0;
    format::allocator from = format::allocator::tensor;
    format::memory_use use = format::memory_use::unknown;
  };
  struct device_state {
    std::unordered_map<u64, block> tensors;
    u64 known = 0;  // their sum
    u64 allocated = 0, reserved = 0;
    u64 outside = 0;  // CUDA's own allocations on the device, but for segments
    bool has_totals = false;
    std::optional<format::memory_reading> reading;
  };
  using driver_blocks = std::map<u64, block>;

  static block block_of(const memory_event& event);
  format::allocation row_of(format::memory_action action, u64 time, u64 address, const block& its);
  void apply_tensor(const memory_event& event);
  void identify(const memory_event& event, u64 time, const row_taker& take);
  void count(const block& its, bool is_added);
  driver_blocks::iterator release(driver_blocks::iterator gone, u64 time, u32 site, const row_taker& take);

  std::map<u64, device_state> devices_;
  driver_blocks of_driver_;
  bool is_partial_ = false, has_grown_ = false;
};

}  // namespace kernlight::record
