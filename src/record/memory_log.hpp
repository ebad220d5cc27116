// The hot path of allocations. One thread releases what another has allocated, so all share one queue, whose order is
// the true one.
#pragma once

#include "format/memory_records.hpp"
#include "options/options.hpp"
#include "record/position.hpp"

namespace kernlight::record {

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

class memory_log {
 public:
  // It makes itself the log of the process. `flush` returns once all that was added is on disk.
  memory_log(std::function<void()> wake, std::function<void()> flush);

  // It fills in the time and the audience.
  void add(memory_event event) EXCLUDES(mutex_);
  // A failed request, and how the device stood then. The process may be about to die, so it waits for the disk.
  void add_failure(const memory_event& failure, const std::optional<memory_event>& reading) EXCLUDES(mutex_);

  // Collector only.
  void drain_into(std::vector<memory_event>& events);

 private:
  void push(const memory_event& event) REQUIRES(mutex_);
  u64 begin_adding() REQUIRES(mutex_);

  block_pool pool_;
  event_queue queue_{pool_};
  sync::mutex mutex_;  // makes the threads one writer. The collector never takes it
  std::function<void()> flush_;
};

inline memory_log* the_memory_log = nullptr;

inline bool wants_memory() { return (wanted_details.load(std::memory_order_relaxed) & options::memory) != 0; }
// Between the bursts of a budget, only peaks and failures are.
inline bool wants_memory_peaks() {
  return (wanted_details.load(std::memory_order_relaxed) & options::memory_peaks) != 0;
}

inline std::atomic<std::uint8_t> missed_memory = 0;

// Says that such allocations may come and go unseen, so that the blocks known so far are forgotten.
inline void miss_memory(std::uint8_t which) {
  if ((missed_memory.load(std::memory_order_relaxed) & which) != which) missed_memory |= which;
}

// Changes whenever tensors are worth identifying again.
inline std::atomic<u32> memory_epoch = 1;

// Where the calling thread stands. 0 if no session wants sites.
u32 site_of_allocation();

}  // namespace kernlight::record
