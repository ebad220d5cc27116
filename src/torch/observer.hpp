// PyTorch's RecordFunction callbacks, which run on the program's threads and record operators, ranges and nodes of
// autograd.
#pragma once

#include <string>

#include "sync/mutex.hpp"

namespace kernlight::torch {

// Tells that PyTorch has been loaded. Returns a message if it cannot be observed. `note` adds one to the open sessions.
std::string on_loaded(std::string_view version, bool is_release_build, void (*note)(std::string text));

// Adds or removes the callback, by what the active sessions want. Call it whenever that has changed.
void follow_sessions();

// Around the start of a range that Python opens. Any callback slows every node of a backward pass, so between bursts
// there is one only while a range begins that may end a step. Call the second if the first returns true.
bool before_range(std::string_view name) noexcept;
void after_range_began() noexcept;

// Hold it across a fork.
sync::mutex& observer_mutex();

}  // namespace kernlight::torch
