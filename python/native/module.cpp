#include "bindings.hpp"

NB_MODULE(_native, module) {
  using namespace kernlight::python;
  runtime = &kernlight::detail::the_runtime();
  module.attr("__version__") = KERNLIGHT_VERSION;
  bind_sessions(module);
  bind_scopes(module);
  runtime->set_python_stack_reader(read_python_stack);
  // After an uncaught KeyboardInterrupt, Python ends by a signal and runs no C exit handlers.
  Py_AtExit([] {
    runtime->set_python_stack_reader(nullptr);
    runtime->set_task_frame_reader(nullptr);
    runtime->finalize_at_exit();
  });
}
