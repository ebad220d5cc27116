#include "cli/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>

namespace kernlight::cli {
namespace {

// A signal for the whole process group, such as Ctrl-C, has reached the command already, and a second one could cut
// its clean-up short. A signal does not say how it was addressed, so an idle member of the group is asked whether
// it got one too. Make it while the signals are blocked.
class group_witness {
 public:
  group_witness() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    process_ = fork();
    close(ends[process_ == 0 ? 0 : 1]);
    line_ = ends[process_ == 0 ? 1 : 0];
    if (process_ == 0) answer_until_closed();
  }
  ~group_witness() {
    close(line_);
    if (process_ > 0) waitpid(process_, nullptr, 0);
  }
  group_witness(const group_witness&) = delete;
  group_witness& operator=(const group_witness&) = delete;

  [[nodiscard]] bool also_got(int signal) const {
    bool got = false;
    return send(line_, &signal, sizeof signal, MSG_NOSIGNAL) > 0 && read(line_, &got, sizeof got) > 0 && got;
  }

 private:
  [[noreturn]] void answer_until_closed() const {
    // Under its own name, `pkill kernlight` would look like a signal to the group.
    prctl(PR_SET_NAME, "signal-witness");
    std::ifstream arguments("/proc/self/cmdline");
    std::fill_n(program_invocation_name, std::distance(std::istreambuf_iterator<char>(arguments), {}), '\0');
    for (int signal = 0; read(line_, &signal, sizeof signal) > 0;) {
      sigset_t one;
      sigemptyset(&one);
      sigaddset(&one, signal);
      const timespec patience{0, 20'000'000};
      const bool got = sigtimedwait(&one, nullptr, &patience) == signal;
      send(line_, &got, sizeof got, MSG_NOSIGNAL);
    }
    _exit(0);
  }

  pid_t process_ = -1;
  int line_ = -1;
};

}  // namespace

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

  const group_witness witness;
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
    if (!witness.also_got(received.si_signo) || getpgid(child) != getpgrp()) kill(child, received.si_signo);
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
