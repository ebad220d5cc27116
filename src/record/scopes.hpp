// The hot path of scopes and states.
#pragma once

#include "record/threads.hpp"

namespace kernlight::record {

// Pushes a frame on this thread's lane. With no session active it only holds the place for its `exit`.
// False if memory ran out. For `detail`, see events.hpp.
bool enter(lane which, owner_id owner, std::string_view name, metrics values, u32 detail) noexcept;

// A scope's frame that records nothing. Throws std::bad_alloc.
void hold_place(owner_id owner);

// Closes the owner's innermost frame, even if later frames are still open. False if it has none here.
bool exit(lane which, owner_id owner, metrics values) noexcept;

// The same for a scope that was entered as `floating`. It takes that back if the scope has nested after all.
void exit_checking_order(owner_id owner, metrics values) noexcept;

// `enter` and `exit` for a scope without metrics, which the compiler can make much shorter.
bool enter_plain(owner_id owner, std::string_view name) noexcept;
bool exit_plain(owner_id owner) noexcept;

// The owner's innermost frame on this thread, or null.
const frame* find_frame(lane which, owner_id owner) noexcept;

// A frame that the caller keeps, as an asyncio task does. It may be closed on any thread.
frame open(lane which, owner_id owner, std::string_view name, metrics values, u32 detail,
           std::optional<u32> parent = {}) noexcept;
// `has_nested` says that it has kept in order with the thread's other scopes.
void close(const frame& opened, metrics values, bool has_nested = false) noexcept;

// Throws std::invalid_argument unless `innermost` exists and has that name, or the name is empty.
void check_exit(lane which, const frame* innermost, std::string_view name);

// For a thread that ends.
void close_all(thread_state& thread) noexcept;

}  // namespace kernlight::record
