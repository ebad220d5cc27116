#pragma once

#include <functional>
#include <string>
#include <vector>

namespace kernlight::cli {

struct cannot_execute {
  int code;  // errno
};

// Runs a command to its end and returns its wait status. `prepare` runs in the child, just before the exec.
// A signal that is sent to this process alone is passed on. Throws `cannot_execute`.
int run_child(const std::vector<std::string>& command, const std::function<void()>& prepare);

// Ends this process as the child ended: with its status, or by its signal.
[[noreturn]] void end_like(int wait_status);

}  // namespace kernlight::cli
