#include "cli/child.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace kernlight::cli {

int run_child(const std::vector<std::string>& command, const std::function<void()>& prepare) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  sigset_t watched, before;
  sigemptyset(&watched);
  for (const int each : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&watched, each);
  sigprocmask(SIG_BLOCK, &watched, &before);
  const auto on_child_before = std::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> failure{};  // closed by a successful exec
  if (pipe2(failure.data(), O_CLOEXEC) != 0) throw cannot_execute{errno};
  const pid_t child = fork();
  if (child < 0) throw cannot_execute{errno};
  if (child == 0) {
    std::signal(SIGCHLD, on_child_before);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    prepare();
    execvp(arguments[0], arguments.data());
    const int code = errno;
    _exit(write(failure[1], &code, sizeof code) > 0 ? 1 : 2);
  }
  close(failure[1]);
  int code = 0;
  const bool failed = read(failure[0], &code, sizeof code) == sizeof code;
  close(failure[0]);

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t received{};
    if (sigwaitinfo(&watched, &received) < 0 || received.si_signo == SIGCHLD) continue;
    // The terminal's own signals go to the whole process group, so the child has those already.
    const bool leads_session = received.si_signo == SIGHUP && getsid(0) == getpid();
    if (received.si_code != SI_KERNEL || leads_session) kill(child, received.si_signo);
  }
  if (failed) throw cannot_execute{code};
  return status;
}

void end_like(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace kernlight::cli
