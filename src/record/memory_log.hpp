// The hot path of allocations.
#pragma once

#include <optional>

#include "record/losses.hpp"
#include "record/sites.hpp"

namespace kernlight::record {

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

// Set by the recorder. It returns once all events so far are on disk.
inline std::atomic<void (*)()> flush_events = nullptr;

// Where the thread stands. 0 if no session wants sites.
inline u32 site_of_allocation(thread_state& thread = this_thread()) {
  const bool is_wanted = (wanted_details.load(std::memory_order_relaxed) & options::pauses_of_host) != 0;
  return is_wanted ? site_within(thread, innermost_call(thread)) : 0;
}

// It fills in the time and the audience.
void add_memory_event(const memory_event& event);
// A failed request, and how the device stood then. The process may be about to die, so it waits for the disk.
void add_memory_failure(const memory_event& failure, const std::optional<memory_event>& reading);

void own_up_to_missed_memory(thread_state& thread);

// The short form, for a block of PyTorch's allocator that is allocated, or released if the change is negative.
inline void add_block(u64 address, std::int64_t change, u64 allocated, u64 reserved, std::uint8_t device) {
  thread_state& thread = this_thread();
  if (missed_memory.load(std::memory_order_relaxed) != 0) [[unlikely]]
    own_up_to_missed_memory(thread);
  const event_header header{event::block, change < 0 ? 1U : 0U, site_of_allocation(thread),
                            current_audience.load(std::memory_order_acquire)};
  if (!thread.queue.push(header.pack(), now_ticks(), address, static_cast<u64>(std::abs(change)) << 8 | device,
                         allocated, reserved)) [[unlikely]]
    miss_memory(memory_event::of_tensors);
}

}  // namespace kernlight::record
