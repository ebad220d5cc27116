// Lends the pacer moments at which Python's threads are outside CUDA. See record/interpreter.hpp.
#include "gil.hpp"
#include "interpreter.h"

namespace kernlight::python {
namespace {

bool run_locked(void (*body)(), bool may_wait) {
  if (PyGILState_GetThisThreadState() == nullptr || (!may_wait && PyGILState_Check() == 0)) return false;
  return guarded(false, [&] { return with_gil(body), true; });
}

void run_soon(void (*body)()) {
  Py_AddPendingCall([](void* given) { return reinterpret_cast<void (*)()>(given)(), 0; },
                    reinterpret_cast<void*>(body));
}

// PyTorch's wrapper around `step` is the caller of the range's `__exit__`.
std::uintptr_t stepping_optimizer() {
  PyThreadState* thread = PyGILState_GetThisThreadState();
  return thread == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(first_wrapped_argument(thread, 4));
}

constexpr record::interpreter this_interpreter{run_locked, run_soon, stepping_optimizer};

}  // namespace

void bind_moments(nb::module_& module) {
  module.def("lend_moments", [](bool lends) { runtime->gpu.interpreter = lends ? &this_interpreter : nullptr; });
  module.def(
      "hold_for_capture", [](bool begins) { runtime->gpu.hold_for_capture(begins); }, nb::call_guard<gil_released>());
}

}  // namespace kernlight::python
