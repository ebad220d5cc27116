#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "format/reader.hpp"

namespace kernlight::stream {

struct left_out_file {
  std::string path, why;
};

// With both ends.
struct time_range {
  std::uint64_t start = 0, end = ~std::uint64_t{0};

  [[nodiscard]] bool has(std::uint64_t time) const { return time >= start && time <= end; }
};

struct input {
  input(std::filesystem::path file = {}) : path(std::move(file)), data(path) {}

  // Its process, as the other files show it.
  [[nodiscard]] format::process identified(format::process process) const {
    if (!is_launcher) return process;
    process.role = format::role::launcher;
    process.rank_plus_one = process.ranks = 0;
    return process;
  }

  std::filesystem::path path;         // as the user knows it
  format::location data;              // in our format: the same, or what it was converted to
  std::shared_ptr<std::FILE> holder;  // of the converted files, which have no name
  std::string fault;                  // why it cannot be read, if it is one of several
  std::size_t folder = 0;             // the argument that it was found in, from 1. 0: it was named itself
  bool is_foreign = false;            // another tool wrote it
  bool is_part = false;               // of a file that holds several processes
  bool may_be_no_trace = false;       // it is in a folder, and its name does not say that it is one
  time_range window;                  // what happened outside it is passed over
  std::uint64_t timed_from = 0;       // for `top`: untraced steps count from here, and the file is not expected to end

  // A converted trace has all its operators before its first launch, so a reader cannot set them off as it goes.
  std::uint64_t foreign_operators = 0, foreign_launches = 0;

  // See `sort_into_jobs`.
  std::uint64_t job = 0;
  bool is_launcher = false;
  bool repeats_compilations = false;    // it is an older part of a capped recording, whose newest has them all
  std::vector<left_out_file> left_out;  // only in the first of a command's inputs
};

// Called now and then with the part of the work that is done, from 0 to 1.
using progress_callback = std::function<void(double)>;

// Sets `job` and `is_launcher`. Of the files that were found in a folder, it also takes out those of earlier jobs of
// the same name and those that overlap another, and returns them.
std::vector<left_out_file> sort_into_jobs(std::vector<input>& files);

// A sentence for each reason.
std::vector<std::string> describe_left_out(const std::vector<left_out_file>& files);

}  // namespace kernlight::stream
