// `--mode`, for the commands that add probes.
#pragma once

#include "cli/commands.hpp"
#include "options/options.hpp"
#include "text/say.hpp"

namespace kernlight::cli {

inline void add_compiler_mode(CLI::App& command, std::string& mode) {
  command.add_option("--mode", mode, "default, mma or auto, then any :key=value. The first by default");
}

inline modes::probing mode_for_compiler(const std::string& text) try {
  const modes::selection chosen = options::read({{"mode", text}}).modes;
  options::warn_of(chosen);
  const std::optional<modes::probing>& mode = chosen.probes;
  if (chosen.counters) throw wrong_usage("counters need no probes. Give the mode to `kernlight run`.");
  if (!mode) throw wrong_usage("pcsampling needs no probes. Give it to `kernlight run`, and build with -lineinfo.");
  modes::probing fixed = mode->for_compiler();
  fixed.kernels = mode->kernels;
  if (fixed != *mode)
    text::say("warning: ctas, every and memory_cap have no effect here. Give them to `kernlight run`.");
  return fixed;
} catch (const std::invalid_argument& error) {
  throw wrong_usage(error.what());
}

}  // namespace kernlight::cli
