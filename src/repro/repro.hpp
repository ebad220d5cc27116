// A standalone script for one launch. template.py is its text.
#pragma once

#include "topics/summary.hpp"

namespace kernlight::repro {

struct reproducer {
  std::uint64_t launch = 0;
  std::string script;
  std::vector<std::string> warnings;
};

// Launches count from 0, without autotuning trials. With no number it takes the launch whose tensors were kept, or else
// the first of the signature that took most time. Throws std::runtime_error, with the remedy.
reproducer make_reproducer(const topics::summary& summary, const std::string& kernel,
                           std::optional<std::uint64_t> launch);

}  // namespace kernlight::repro
