#include "record/signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>

namespace kernlight::record {
namespace {

constexpr std::array fatal_signals = {SIGINT, SIGTERM, SIGHUP};

using handler = void (*)(int);
std::atomic<void (*)()> before_dying = nullptr;

handler handler_of(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

void set_handler(int signal, handler function) {
  struct sigaction action{};
  action.sa_handler = function;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

void on_fatal_signal(int signal) {
  // The program has installed a handler since, which calls the one that it found. It expects that to do nothing.
  if (handler_of(signal) != on_fatal_signal) return;
  before_dying.load()();
  set_handler(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

blocked_signals::blocked_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before_);
}

blocked_signals::~blocked_signals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void blocked_signals::discard(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  const timespec no_wait{};
  sigtimedwait(&one, nullptr, &no_wait);
}

void catch_fatal_signals(void (*last_words)()) {
  if (getpid() == 1) return;  // a container's first process is not killed by these
  before_dying = last_words;
  for (const int signal : fatal_signals) {
    if (handler_of(signal) == SIG_DFL) set_handler(signal, on_fatal_signal);
  }
}

void release_fatal_signals() {
  for (const int signal : fatal_signals) {
    if (handler_of(signal) == on_fatal_signal) set_handler(signal, SIG_DFL);
  }
}

}  // namespace kernlight::record
