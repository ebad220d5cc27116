#pragma once

#include <atomic>
#include <cstdint>

namespace kernlight::record {

// What Python lends to the pacer: moments at which its threads are outside CUDA, and stay there.
struct interpreter {
  // Calls it under Python's lock. False if the thread is not Python's, or lacks the lock and may not wait for it.
  bool (*run_locked)(void (*body)(), bool may_wait);
  // From any thread: has the main thread call it between two bytecodes, which may be never.
  void (*run_soon)(void (*body)());
  // As the range of an optimizer's step ends: that object's address, or 0.
  std::uintptr_t (*stepping_optimizer)();
};

// Set by the Python module, until the interpreter begins to shut down.
inline std::atomic<const interpreter*> the_interpreter = nullptr;

}  // namespace kernlight::record
