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

// Hold it across a fork.
sync::mutex& observer_mutex();

}  // namespace kernlight::torch
