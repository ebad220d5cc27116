#include "subprocess/spawn.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace kernlight::subprocess {

memory_file::memory_file(std::string_view content) : descriptor_(memfd_create("kernlight", 0)) {
  std::ofstream(path(), std::ios::binary) << content;
}

memory_file::~memory_file() { close(descriptor_); }

std::string memory_file::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

void memory_file::stand_for(int descriptor) const { dup2(descriptor_, descriptor); }

pid_t spawn(const std::vector<std::string>& words, const std::function<void()>& before_exec) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  std::array<int, 2> failure{};  // closed by a successful exec
  if (pipe2(failure.data(), O_CLOEXEC) != 0) throw cannot_execute{errno};
  const pid_t child = fork();
  if (child == 0) {
    before_exec();
    execvp(arguments[0], arguments.data());
    const int code = errno;
    _exit(write(failure[1], &code, sizeof code) > 0 ? 1 : 2);
  }
  int code = errno;
  close(failure[1]);
  const bool has_failed = child < 0 || read(failure[0], &code, sizeof code) == sizeof code;
  close(failure[0]);
  if (!has_failed) return child;
  if (child > 0) wait_for_success(child);
  throw cannot_execute{code};
}

bool wait_for_success(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::optional<finished> run_quietly(const std::vector<std::string>& words) try {
  const memory_file output, errors;
  const bool succeeded =
      wait_for_success(spawn(words, [&] { output.stand_for(STDOUT_FILENO), errors.stand_for(STDERR_FILENO); }));
  return finished{succeeded, read_file(output.path()), read_file(errors.path())};
} catch (const cannot_execute&) {
  return std::nullopt;
}

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (std::error_code ignored; !file || std::filesystem::is_directory(path, ignored)) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {}. Check the path.", path, std::strerror(file ? EISDIR : errno)));
  }
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

}  // namespace kernlight::subprocess
