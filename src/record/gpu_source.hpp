#pragma once

#include <chrono>
#include <functional>

#include "record/collector.hpp"

namespace kernlight::record {

// What the recorder needs from GPU tracing. Its failures become notes and messages, never exceptions.
class gpu_source {
 public:
  virtual ~gpu_source() = default;

  // Called for each new session.
  virtual void attach(const session_plan& plan) = 0;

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
