#include "subprocess/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <utility>

namespace kernlight::subprocess {
namespace {

// So that whoever is at their other end sees it when the command closes them.
void let_go_of_pipes() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO}) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0 || !S_ISFIFO(status.st_mode)) continue;
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, descriptor);
    close(nothing);
  }
}

// Lets a blocked signal take its default effect on this process.
void give_in_to(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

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
    return ask(signal) && read(line_, &got, sizeof got) > 0 && got;
  }
  // The kernel forgets a command's wish to die with its parent when the command changes its user. 0 takes this back.
  void kills_if_left_alone(pid_t command) const { static_cast<void>(ask(-command)); }

 private:
  [[nodiscard]] bool ask(int word) const { return send(line_, &word, sizeof word, MSG_NOSIGNAL) > 0; }

  [[noreturn]] void answer_until_closed() const {
    // Under its own name, `pkill kernlight` would look like a signal to the group.
    prctl(PR_SET_NAME, "signal-witness");
    std::ifstream arguments("/proc/self/cmdline");
    std::fill_n(program_invocation_name, std::distance(std::istreambuf_iterator<char>(arguments), {}), '\0');
    let_go_of_pipes();
    pid_t command = 0;
    for (int signal = 0; read(line_, &signal, sizeof signal) > 0;) {
      if (signal <= 0) {
        command = -signal;
        continue;
      }
      sigset_t one;
      sigemptyset(&one);
      sigaddset(&one, signal);
      const timespec patience{0, 20'000'000};
      const bool got = sigtimedwait(&one, nullptr, &patience) == signal;
      send(line_, &got, sizeof got, MSG_NOSIGNAL);
    }
    if (command != 0) kill(command, SIGKILL);
    _exit(0);
  }

  pid_t process_ = -1;
  int line_ = -1;
};

// A command that is stopped by itself alone may be continued alone, so this process stops only if it was asked to.
int stand_in_for(pid_t child, const group_witness& witness, const child_events& events) {
  sigset_t all;
  sigfillset(&all);
  int asked_to_stop = 0;
  for (bool is_stopped = false;;) {
    for (int status = 0; waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      is_stopped = WIFSTOPPED(status);
    }
    if (is_stopped && asked_to_stop != 0) give_in_to(std::exchange(asked_to_stop, 0));
    siginfo_t received{};
    const int signal = sigwaitinfo(&all, &received);
    if (signal < 0 || (signal == SIGCHLD && received.si_code > 0)) continue;
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) asked_to_stop = signal;
    if (signal == SIGCONT) asked_to_stop = 0;
    const bool is_wanted = events.signalled(signal, child);
    if ((witness.also_got(signal) && getpgid(child) == getpgrp()) || !is_wanted) continue;
    received.si_code == SI_QUEUE ? sigqueue(child, signal, received.si_value) : kill(child, signal);
  }
}

}  // namespace

int run_child(const std::vector<std::string>& command, const child_events& events) {
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  const auto on_child_before = std::signal(SIGCHLD, SIG_DFL);

  const group_witness witness;
  const pid_t parent = getpid(), child = spawn(command, [&] {
                                   prctl(PR_SET_PDEATHSIG, SIGKILL);
                                   if (getppid() != parent) _exit(1);
                                   std::signal(SIGCHLD, on_child_before);
                                   sigprocmask(SIG_SETMASK, &before, nullptr);
                                   events.before_exec();
                                 });
  let_go_of_pipes();
  witness.kills_if_left_alone(child);
  events.started(child);
  const int status = stand_in_for(child, witness, events);
  witness.kills_if_left_alone(0);
  return status;
}

bool handles_signal(pid_t process, int signal) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  std::uint64_t caught = 0;
  for (std::string word; status >> word;) {
    if (word == "SigCgt:") status >> std::hex >> caught;
  }
  const auto catches = [&](int which) { return (caught >> (which - 1) & 1) != 0; };
  return catches(signal) && !(catches(SIGVTALRM) && catches(SIGSYS));
}

void end_like(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  give_in_to(signal);
  _exit(128 + signal);
}

}  // namespace kernlight::subprocess
