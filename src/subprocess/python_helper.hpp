// The parts of commands that need a Python library: pyarrow and Dask.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace kernlight::subprocess {

// Runs a module of the package with `input` as its standard input, and gives `read` its standard output. It prints
// its own errors. Throws std::runtime_error if it cannot run, and `already_told` if it fails.
void run_python_helper(const char* module, const std::vector<std::string>& arguments, std::string_view input,
                       const std::function<void(std::FILE*)>& read);

// The module takes this process's place: it gets its signals, and its end is this one's.
[[noreturn]] void become_python_helper(const char* module, const std::vector<std::string>& arguments);

}  // namespace kernlight::subprocess
