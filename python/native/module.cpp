#include "gil.hpp"

NB_MODULE(_native, module) {
  using namespace kernlight::python;
  nb::set_leak_warnings(false);  // they would be printed in the user's program
  runtime = &kernlight::detail::the_runtime();
  module.attr("__version__") = KERNLIGHT_VERSION;
  bind_sessions(module);
  bind_scopes(module);
  bind_measurements(module);
  bind_late_metrics(module);
  bind_hook_points(module);
  bind_hook_manager(module);
  bind_modes(module);
  bind_kernel_facts(module);
  bind_triton_launches(module);
  bind_lines(module);
  bind_operators(module);
  bind_waits(module);
  bind_moments(module);
  bind_memory(module);
  runtime->scopes.read_python_stack = read_python_stack;
  // After an uncaught KeyboardInterrupt, Python ends by a signal and runs no C exit handlers.
  Py_AtExit([] {
    interpreter_is_alive = false;
    runtime->gpu.interpreter = nullptr;
    runtime->scopes.read_python_stack = nullptr;
    runtime->sites.read_python_line = nullptr;
    runtime->scopes.read_task_frame = nullptr;
    runtime->sessions.finalize_at_exit();
  });
}
