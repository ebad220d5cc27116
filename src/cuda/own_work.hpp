// The copies and kernels that kernlight itself asks of the GPU. They stay out of recordings.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <set>

#include "cuda/libraries.hpp"
#include "format/records.hpp"
#include "sync/mutex.hpp"

namespace kernlight::cuda {

inline constexpr const char* stamp_kernel_name = "kernlight_stamp";

// While it lives, the thread's driver calls are ours: they go to `context`, are not recorded, and are allowed while the
// program captures a graph.
class own_calls {
 public:
  explicit own_calls(CUcontext context);
  ~own_calls();
  own_calls(const own_calls&) = delete;
  own_calls& operator=(const own_calls&) = delete;

  static bool under_way() { return depth_ > 0; }
  // For a thread of ours: none of its calls is recorded.
  static void own_this_thread() { ++depth_; }

 private:
  static constinit thread_local inline int depth_ = 0;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool pushed_ = false;
};

// Tells CUPTI's records of our work from the program's.
//
// Our one kernel is a *stamp*, which writes down the GPU's own timer. With CUPTI's time for that kernel, it ties the
// times that probes read to the recording's clock.
class own_streams {
 public:
  // Does nothing without CUPTI.
  void add(CUcontext context, CUstream stream);
  bool has(std::uint32_t context, std::uint32_t stream);
  // Its ids begin again when CUPTI does.
  void set_traced(bool traced);
  [[nodiscard]] bool traced() const { return traced_; }

  // Each gives one half of a stamp, and returns the whole if the other has come.
  std::optional<format::gpu_clock> stamp_read(format::u64 device, format::u64 grid_id, format::u64 gpu_ns);
  std::optional<format::gpu_clock> stamp_timed(format::u64 device, format::u64 grid_id, format::u64 time);

 private:
  std::optional<format::gpu_clock> join(format::u64 grid_id, format::gpu_clock half);

  std::atomic<bool> traced_ = false, any_ = false;
  sync::mutex mutex_;
  std::set<std::pair<std::uint32_t, std::uint32_t>> streams_ GUARDED_BY(mutex_);
  std::map<std::pair<format::u64, format::u64>, format::gpu_clock> halves_ GUARDED_BY(mutex_);
};

}  // namespace kernlight::cuda
