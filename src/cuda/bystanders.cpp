#include "cuda/bystanders.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "sync/soon.hpp"
#include "sync/thread_id.hpp"

namespace kernlight::cuda {
namespace {

constexpr pid_t unlisted = -1;

bool is_ours_or_the_drivers(std::string_view name) {
  const bool is_numbered = name.size() == 15 && name.starts_with("cuda") &&
                           name.find_first_not_of("0123456789abcdef", 4) == std::string_view::npos;
  return is_numbered || name == "cuda-EvtHandlr" || name == "kernlight" || name.starts_with("kernlight-");
}

// Empty if the thread has ended.
std::string first_line_of(pid_t thread, const char* file) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/" + file), line);
  return line;
}

// The state follows the name, which is in brackets.
bool sleeps_or_has_ended(pid_t thread) {
  const std::string line = first_line_of(thread, "stat");
  return line.empty() || std::string_view("SZX").find(line.at(line.rfind(')') + 2)) != std::string_view::npos;
}

std::chrono::nanoseconds cpu_time_of(pid_t thread) {
  timespec time{};
  clock_gettime(~thread * 8 + 6, &time);  // Linux's id for that clock
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::set<pid_t> bystanders::list() try {
  std::set<pid_t> others, still_of_cupti;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    const pid_t id = std::stoi(entry.path().filename());
    if (id == sync::thread_id()) continue;
    if (of_cupti_.contains(id)) {
      still_of_cupti.insert(id);
      continue;
    }
    if (id == getpid() || !is_ours_or_the_drivers(first_line_of(id, "comm"))) others.insert(id);
  }
  of_cupti_ = std::move(still_of_cupti);
  return others;
} catch (const std::exception&) {
  return {unlisted};
}

bool bystanders::any() {
  const sync::guard lock(mutex_);
  return !list().empty();
}

bool bystanders::any_launches(const std::vector<pid_t>& launchers) {
  return std::ranges::any_of(launchers, [](pid_t id) {
    const std::string name = first_line_of(id, "comm");
    return !name.empty() && !name.starts_with("pt_autograd");
  });
}

bool bystanders::all_sleep() {
  const sync::guard lock(mutex_);
  return std::ranges::all_of(list(), [](pid_t id) { return id != unlisted && sleeps_or_has_ended(id); });
}

bool bystanders::all_move_on(const std::vector<pid_t>& threads, std::chrono::steady_clock::time_point deadline) {
  using namespace std::chrono_literals;
  std::vector<std::chrono::nanoseconds> before(threads.size());
  std::ranges::transform(threads, before.begin(), cpu_time_of);
  for (std::size_t at = 0; at < threads.size(); ++at) {
    const auto has_moved_on = [&] {
      return cpu_time_of(threads[at]) >= before[at] + 50us || sleeps_or_has_ended(threads[at]);
    };
    if (!sync::soon(has_moved_on, deadline - std::chrono::steady_clock::now())) return false;
  }
  return true;
}

void bystanders::before_call() {
  const sync::guard lock(mutex_);
  lone_caller_ = list().empty() ? sync::thread_id() : 0;
}

void bystanders::after_call() {
  const sync::guard lock(mutex_);
  if (lone_caller_ == sync::thread_id()) of_cupti_.merge(list());
}

}  // namespace kernlight::cuda
