#pragma once

#include <chrono>
#include <functional>

#include "record/collector.hpp"

namespace kernlight::record {

// What the recorder needs from GPU tracing. Its failures become notes and messages, never exceptions.
class gpu_source {
 public:
  virtual ~gpu_source() = default;

  // Called for each new session. Tracing begins only after `wake`, which may come first.
  virtual void attach(const session_plan& plan) = 0;

  // Launches are wanted from now on, or as soon as the program starts CUDA.
  virtual void wake() = 0;

  // The caller is a thread of the program, outside CUDA.
  struct moment {
    bool holds_interpreter = false;  // no other thread can run Python
    // For how long other threads must have been seen not to launch, and for how long the GPU is waited for.
    std::chrono::milliseconds least_watch{}, patience{};
  };
  struct rest {
    enum outcome : std::uint8_t {
      refused,  // tracing goes on
      free,     // launches cost what they do with no profiler
      paused    // they keep a part of the cost, for the rest of the process
    } state = refused;
    u64 waited_ns = 0;  // for the program's own GPU work
  };
  // Both make the records so far ready first. The second may be called from any thread.
  virtual rest let_go(const moment& now) = 0;
  virtual rest pause(std::chrono::milliseconds patience) = 0;

  [[nodiscard]] virtual bool has_started() const = 0;
  // CUDA has started, and may be making its first context. To attach meanwhile crashes CUPTI at the first launch.
  virtual bool is_still_starting() = 0;
  // Some hook is called for each launch.
  [[nodiscard]] virtual bool has_hooks() const = 0;

  // The modes of the open sessions, whenever those have changed. If a session has ended, `settle` came first.
  virtual void follow(const modes::selection& open) = 0;

  // Waits up to `patience` for queued GPU work, then makes all its records ready for `take_records`. After the last
  // session it makes no more.
  virtual void settle(std::chrono::milliseconds patience, bool is_last) = 0;

  // Makes the records of finished work ready, without waiting.
  virtual void hand_over() noexcept = 0;
  // Called when the last session has ended. Where that is safe, launches get their old cost back.
  virtual void detach(bool process_ends) = 0;

  // Returns a function that adds the records that are ready now. It is called after the threads are drained, so
  // that every record finds its launch.
  virtual std::function<void(collector&)> take_records() = 0;
};

}  // namespace kernlight::record
