// For C++ code that calls Python from any thread, at any time.
#pragma once

#include <atomic>

#include "bindings.hpp"

namespace kernlight::python {

// False once the interpreter has shut down.
inline std::atomic<bool> interpreter_is_alive = true;

void with_gil(auto&& body) {
  if (!interpreter_is_alive.load(std::memory_order_relaxed)) return;
  struct held {
    PyGILState_STATE before = PyGILState_Ensure();
    ~held() { PyGILState_Release(before); }
  } const gil;
  body();
}

// Releases the GIL while it lives.
class gil_released {
 public:
  gil_released() = default;
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (abi::__forced_unwind&) {
      wait_for_the_end();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

}  // namespace kernlight::python
