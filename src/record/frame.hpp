// The types that front ends share with the recorder.
#pragma once

#include <kernlight/metric.hpp>
#include <optional>
#include <span>

#include "record/events.hpp"

namespace kernlight::record {

// Scopes and states nest apart from each other.
enum class lane : std::uint8_t { scope = 0, state = 1 };

using metrics = std::span<const metric>;

// Says who may close a frame: usually the address of the object that opened it.
using owner_id = std::uintptr_t;
inline constexpr owner_id by_hand = 1;  // `enter_scope` and `enter_state`

// An open scope or state.
struct frame {
  u64 start = 0;
  u64 name_hash = 0;  // only of a frame opened by hand
  owner_id owner = 0;
  u32 name = 0;              // a scope's path, or a state's text
  audience_id audience = 0;  // 0: there is nothing to write when it closes
};

// The paths that a launch gets in each kind of session. Both end with the innermost state.
struct position {
  u32 path = 0, python_path = 0;
  u32 site = 0, inputs = 0;  // see sites.hpp
};

// Where metrics belong whose values are known only later.
struct metric_place {
  audience_id audience = 0;  // 0: nowhere
  position where;
  u64 start = 0;  // of their scope or operation, in ticks
};

// The innermost frames of what takes turns on a Python thread.
struct python_frames {
  std::optional<frame> newest;        // of the running task or greenlet
  std::optional<frame> of_generator;  // of the innermost running generator that has one
  bool hides_thread = false;          // the thread's own frames are another greenlet's
};

// Both are called on a thread that may not hold the GIL.
using task_frame_reader = python_frames (*)(lane which);
using python_stack_reader = u32 (*)(u32 parent);  // the thread's Python stack, as a path below `parent`

// A Python frame, and the id of the text "FILE:LINE" for the user's innermost line in it or in its callers.
struct python_place {
  const void* frame = nullptr;
  u32 line = 0;  // a text, or in compiled code the steps of a site that say where it came from
};
// Returns that of the innermost frame, without the GIL. It looks no further than `known`.
using python_line_reader = python_place (*)(python_place known);

}  // namespace kernlight::record
