// Launch hooks that are written in Python, or that read Triton's metadata.
#pragma once

#include <kernlight/hook.hpp>

#include "gil.hpp"

namespace kernlight::python {

// The C++ side of a Python `Hook`: the same one for as long as any session holds it.
std::shared_ptr<hook> hook_for(nb::handle object);

// The `Hook` behind it, or an invalid handle for a hook that was written in C++.
nb::handle object_of(const hook& held);

// The arguments of the `init_handle` that is being dispatched, so that Python hooks get the objects that Triton gave.
struct loading_kernel {
  std::uintptr_t function = 0;
  PyObject* arguments = nullptr;
};
inline constinit thread_local loading_kernel loading;

// A KeyboardInterrupt within a hook is not that hook's fault. It waits here until the dispatch has ended.
inline auto& deferred_interrupts = *new std::map<const PyThreadState*, nb::object>;  // under the GIL
void raise_deferred_interrupt();

}  // namespace kernlight::python
