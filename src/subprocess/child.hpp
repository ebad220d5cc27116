#pragma once

#include "subprocess/spawn.hpp"

namespace kernlight::subprocess {

struct child_events {
  std::function<void()> before_exec = [] {};  // in the child
  std::function<void(pid_t)> started = [](pid_t) {};
  // For each signal that comes. It is passed on only if this returns true.
  std::function<bool(int signal, pid_t)> signalled = [](int, pid_t) { return true; };
};

// Runs a command to its end and returns its wait status. The command stands in for this process: it gets the signals
// that are sent to this one alone, stops with it and dies with it. Throws `cannot_execute`.
int run_child(const std::vector<std::string>& command, const child_events& events = {});

// Whether the process has a handler meant for that signal. A shell with an EXIT trap catches all, only to die of them.
bool handles_signal(pid_t process, int signal);

// Ends this process as the child ended: with its status, or by its signal.
[[noreturn]] void end_like(int wait_status);

}  // namespace kernlight::subprocess
