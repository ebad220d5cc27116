#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "text/escape.hpp"

namespace kernlight::text {

// One line on standard error, in one write, so that the lines of several processes do not mix.
inline void say(std::string_view message) {
  const std::string line = "kernlight: " + for_terminal(message) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace kernlight::text
