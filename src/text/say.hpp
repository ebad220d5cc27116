#pragma once

#include <unistd.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "text/escape.hpp"

namespace kernlight::text {

// For options that do not go together. The command ends with 2.
struct wrong_usage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A failure whose message was printed.
struct already_told : std::exception {};

// One line on standard error, in one write, so that the lines of several processes do not mix.
inline void say(std::string_view message) {
  const std::string line = "kernlight: " + for_terminal(message) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace kernlight::text
