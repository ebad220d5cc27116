// Each time that a kernel ran, eagerly or in a graph's replay, with what is known of it.
#pragma once

#include "stream/calls.hpp"
#include "stream/inputs.hpp"

namespace kernlight::stream {

struct kernel_run {
  const std::string& name;
  const call_pointer& call;     // null unless Triton launched it
  const format::kernel* timed;  // null if no GPU record came
  u64 pid, unix_ns;
  u64 launch, path, name_id;  // ids within its file
  u64 own_ns = 0;             // see stream_time.hpp
};

// In the order of the GPU's records; the launches that have none come last in each file. An empty name stands for all.
void for_each_run(const std::vector<input>& files, const std::string& kernel, const progress_callback& progress,
                  const std::function<void(const kernel_run&)>& visit);

}  // namespace kernlight::stream
