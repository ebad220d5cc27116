// The one way to start another program.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace kernlight::subprocess {

struct cannot_execute {
  int code;  // errno
};

// Returns once the program runs. `before_exec` is called in the child. Throws `cannot_execute`.
pid_t spawn(const std::vector<std::string>& words, const std::function<void()>& before_exec);
bool wait_for_success(pid_t child);

// A file in memory, which a child can open by its path.
class memory_file {
 public:
  explicit memory_file(std::string_view content = {});
  ~memory_file();
  memory_file(const memory_file&) = delete;
  memory_file& operator=(const memory_file&) = delete;

  [[nodiscard]] std::string path() const;
  // For `before_exec`.
  void stand_for(int descriptor) const;

 private:
  int descriptor_;
};

struct finished {
  bool succeeded = false;
  std::string output, errors;
};

// Keeps what it prints. Nothing if it cannot be started.
std::optional<finished> run_quietly(const std::vector<std::string>& words);

// Throws std::runtime_error.
std::string read_file(const std::string& path);

}  // namespace kernlight::subprocess
