// Where this program's other parts are. They are found relative to it, so an installation can be moved.
#pragma once

#include <filesystem>

namespace kernlight::subprocess {

inline std::filesystem::path beside_program(const char* relative) {
  return (std::filesystem::canonical("/proc/self/exe").parent_path() / relative).lexically_normal();
}

inline std::filesystem::path library_path() { return beside_program("../lib/libkernlight.so"); }

// Holds the `sitecustomize` that starts recording in Python. Only the Python package has it.
inline std::filesystem::path bootstrap_folder() { return beside_program("../_bootstrap"); }

}  // namespace kernlight::subprocess
