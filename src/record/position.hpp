// Where in the program a thread stands: what its next scope or launch belongs to.
#pragma once

#include "record/threads.hpp"

namespace kernlight::record {

// The sessions that are active now, and whether one of them wants Python stacks.
inline std::atomic<audience_id> current_audience = 0;
inline std::atomic<bool> wants_python_stacks = false;
// What any of them keeps; see `options::detail`.
inline std::atomic<unsigned> wanted_details = 0;

// Set by the Python module; the first only once a task or a generator has opened a scope.
inline std::atomic<task_frame_reader> read_task_frame = nullptr;
inline std::atomic<python_stack_reader> read_python_stack = nullptr;

u32 innermost_from_all_sources(thread_state& thread, lane which);

// The path of the innermost scope, or the text of the innermost state.
inline u32 innermost(thread_state& thread, lane which) {
  if (thread.borrows_position || thread.has_stale.load(std::memory_order_relaxed) ||
      read_task_frame.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
    return innermost_from_all_sources(thread, which);
  }
  const std::vector<frame>& frames = thread.frames(which);
  return frames.empty() ? 0 : frames.back().name;
}

position position_of(thread_state& thread);

// Between these two calls, PyTorch's backward threads stand where the calling thread does. Nothing says whose
// work they are running, so with several lenders at once they stand at the part that all have in common.
void lend_position();
void take_position_back();

// For a forked child, in which the lenders do not exist.
void forget_lenders();

}  // namespace kernlight::record
