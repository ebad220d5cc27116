// The hot path of launches.
#pragma once

#include "record/names.hpp"
#include "record/position.hpp"

namespace kernlight::record {

// Call it also when no session is active: the GPU's record is then known to belong to none.
inline void record_launch(format::operation operation, u32 correlation, const char* kernel_name) {
  thread_state& thread = this_thread();
  const audience_id audience = current_audience.load(std::memory_order_acquire);
  const position here = audience != 0 ? position_of(thread) : position{};
  const u64 name = audience != 0 && kernel_name != nullptr ? names.intern(kernel_name) : 0;
  const event_header header{event::launch, static_cast<u32>(operation), here.path, audience};
  thread.queue.push(header.pack(), now_ticks(), correlation | name << 32, u64{here.python_path});
}

// The launch failed, or was only captured into a graph.
inline void withdraw_launch(u32 correlation) {
  this_thread().queue.push<true>(event_header{event::withdraw}.pack(), now_ticks(), u64{correlation});
}

}  // namespace kernlight::record
