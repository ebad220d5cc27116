// What the commands that run the user's program share.
#pragma once

#include <fmt/format.h>

#include <cstring>

#include "subprocess/installation.hpp"
#include "text/environment.hpp"
#include "text/say.hpp"

namespace kernlight::cli {

inline void put_bootstrap_on_path() {
  const std::string before = text::variable("PYTHONPATH");
  setenv("PYTHONPATH", (subprocess::bootstrap_folder().string() + (before.empty() ? "" : ":" + before)).c_str(), 1);
}

// Returns the status that a shell would.
inline int refuse_to_run(const std::string& program, int code) {
  text::say(fmt::format("cannot run {}: {}. Check its name, its permissions and PATH.", program, std::strerror(code)));
  return code == ENOENT ? 127 : 126;
}

}  // namespace kernlight::cli
