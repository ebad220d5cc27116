// Where a command's results, warnings and progress go.
#pragma once

#include <chrono>
#include <cstdio>
#include <functional>

#include "report/renderers.hpp"
#include "topics/summary.hpp"

namespace kernlight::cli {

// Calls `write` with the file, or with standard output for "-". A file appears only when it is whole, also through a
// link, is readable by its owner alone like the recording, and is never one of `inputs`.
void write_output(const std::string& path, const std::vector<stream::input>& inputs,
                  const std::function<void(std::FILE*)>& write);

// Calls `work` with a callback that shows a percentage, if standard error is a terminal and the work takes a while.
void with_progress(std::string_view verb, const std::function<void(const stream::progress_callback&)>& work);

// As `stream::open_inputs`, and says which files of a folder are left out.
std::vector<stream::input> open_files(const std::vector<std::string>& arguments, bool converts_traces = true);

void say_warnings(const std::vector<text::notice>& notices);

// Reads the files, and prints their warnings to standard error.
topics::summary read_summary(const std::vector<stream::input>& files, const std::string& scheduler = "");

// As `topics::summarize`, but the workers of a Dask scheduler reduce the files that were not converted here.
topics::summary summarize_on_cluster(const std::vector<stream::input>& files, const std::string& scheduler,
                                     const stream::progress_callback& progress);

}  // namespace kernlight::cli
