// The hot path of operators, modules and ranges. A *site* is the path of those that are open on a thread, with the
// user's lines between them.
#pragma once

#include "options/options.hpp"
#include "record/names.hpp"
#include "record/position.hpp"

namespace kernlight::record {

// Set by the Python module.
inline std::atomic<python_line_reader> read_python_line = nullptr;

inline bool wants_operators() { return (wanted_details.load(std::memory_order_relaxed) & options::operators) != 0; }

// Sites have a share of the table of names. Past it, this counts a loss and returns `parent`.
u32 intern_site(u32 parent, name_role role, std::string_view text);

// A range's own site, and the parent of those within it. Ranges that are numbered without end share the second.
struct range_sites {
  u32 own = 0, inner = 0;
};
range_sites intern_range(u32 parent, std::string_view text);

void drop_ended_calls(thread_state& thread);
u32 below_users_line(thread_state& thread, const open_call& outer);

// The innermost open call, or one that stands for the root.
inline const open_call& innermost_call(thread_state& thread) {
  static constexpr open_call root{.role = name_role::text, .gives_lines = true};
  if (thread.has_ended_calls.load(std::memory_order_relaxed)) [[unlikely]]
    drop_ended_calls(thread);
  return thread.sites.calls.empty() ? root : thread.sites.calls.back();
}

// The site of what happens directly within `outer`, which is the innermost call.
inline u32 site_within(thread_state& thread, const open_call& outer) {
  return outer.gives_lines ? below_users_line(thread, outer) : outer.inner;
}

// Gives it the site and inputs of a launch that the thread makes now.
inline void add_site(thread_state& thread, position& launch) {
  const open_call& outer = innermost_call(thread);
  launch.site = site_within(thread, outer);
  const bool is_its_own = launch.site == outer.inner ||
                          (names[launch.site].parent == outer.inner && names[launch.site].role == name_role::line);
  launch.inputs = outer.role != name_role::module && is_its_own ? outer.inputs : 0;
}

// `owner` is the id of the thread on which it began.
void push_long_call(thread_state& thread, const open_call& call, u64 owner, u64 end);

inline void push_call(thread_state& thread, const open_call& call, u64 end) {
  const u64 ticks = end - call.start;
  if (ticks >> call_tick_bits != 0) [[unlikely]]
    return push_long_call(thread, call, thread.id, end);
  thread.queue.push(event_header{event::call, 0, call.site, call.audience}.pack(), call.start,
                    ticks | u64{call.inputs} << call_tick_bits);
}

// The thread's innermost call with that key, or null.
inline open_call* find_call(thread_state& thread, const void* key) {
  std::vector<open_call>& calls = thread.sites.calls;
  for (auto each = calls.rbegin(); each != calls.rend(); ++each) {
    if (each->key == key) [[likely]]
      return &*each;
  }
  return nullptr;
}

void remove_outer_call(thread_state& thread, const open_call& call);

// Takes it off the thread, even if later calls are still open.
inline void remove_call(thread_state& thread, const open_call& call) {
  if (&call != &thread.sites.calls.back()) [[unlikely]]
    return remove_outer_call(thread, call);
  thread.sites.calls.pop_back();
}

// For a call that has ended on another thread than `owner`, which drops it when it next looks.
void end_call_of(thread_state& owner, const open_call& call);

// `label` is the id of the step's text. False if the call is not recorded, and needs no `exit_call`.
bool enter_module(const void* key, u32 label) noexcept;
// The same for a range that ends on its own thread.
bool enter_range(const void* key, std::string_view text) noexcept;
void exit_call(const void* key) noexcept;

}  // namespace kernlight::record
