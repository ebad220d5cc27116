#pragma once

#include <string>

namespace kernlight::subprocess {

// The output of `nvdisasm -c`. Throws std::runtime_error, with the remedy, if that program is missing or fails.
std::string disassemble(const std::string& cubin);

}  // namespace kernlight::subprocess
