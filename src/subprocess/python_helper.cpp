#include "subprocess/python_helper.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>
#include <memory>

#include "subprocess/child.hpp"
#include "subprocess/installation.hpp"
#include "subprocess/spawn.hpp"
#include "text/environment.hpp"
#include "text/say.hpp"

namespace kernlight::subprocess {
namespace {

std::vector<std::string> helper_command(const char* module, const std::vector<std::string>& arguments) {
  if (!std::filesystem::exists(bootstrap_folder())) {
    throw std::runtime_error("this needs the Python package. Use the kernlight command that pip installs.");
  }
  const std::string chosen = text::variable("KERNLIGHT_PYTHON");
  // The current folder may hold anything, so it is kept off the module path.
  std::vector<std::string> words = {
      chosen.empty() ? "python3" : chosen, "-c",
      fmt::format("import sys; sys.path[0] = sys.argv.pop(1); from kernlight.{} import main; main()", module),
      beside_program("../..")};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

[[noreturn]] void fail_to_run(const std::string& python, int code) {
  throw std::runtime_error(
      fmt::format("cannot run {}: {}. Use the kernlight command that pip installs.", python, std::strerror(code)));
}

}  // namespace

void become_python_helper(const char* module, const std::vector<std::string>& arguments) {
  const std::vector<std::string> words = helper_command(module, arguments);
  try {
    end_like(run_child(words));
  } catch (const cannot_execute& error) {
    fail_to_run(words[0], error.code);
  }
}

void run_python_helper(const char* module, const std::vector<std::string>& arguments, std::string_view input,
                       const std::function<void(std::FILE*)>& read) {
  const std::vector<std::string> words = helper_command(module, arguments);
  const memory_file in(input);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_run(words[0], errno);
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> answers(fdopen(ends[0], "r"), std::fclose);
  try {
    const pid_t child = spawn(words, [&] { in.stand_for(STDIN_FILENO), dup2(ends[1], STDOUT_FILENO); });
    close(ends[1]);
    read(answers.get());
    answers.reset();
    if (!wait_for_success(child)) throw text::already_told();
  } catch (const cannot_execute& error) {
    fail_to_run(words[0], error.code);
  }
}

}  // namespace kernlight::subprocess
