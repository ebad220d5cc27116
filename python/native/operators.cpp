// Sees the calls of PyTorch's modules, DataLoaders and ranges.
//
// It changes the C entry point of four Python functions. They stay the same objects, with the same code, and gain no
// frame, so neither Dynamo nor a traceback can tell.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "interpreter.h"
#include "module_labels.hpp"
#include "tensor_uses.hpp"

namespace kernlight::python {
namespace {

class entry_point {
 public:
  void replace(nb::handle function, vectorcallfunc ours) {
    if (!PyFunction_Check(function.ptr())) throw nb::type_error("a function of PyTorch's has been replaced");
    if (function_ != nullptr) return;
    function_ = reinterpret_cast<PyFunctionObject*>(function.inc_ref().ptr());
    original = function_->vectorcall;
    set(ours_ = ours);
  }

  // If another tool has since built on ours, it stays. It does nothing while no session is active.
  void put_back() {
    if (function_ == nullptr || function_->vectorcall != ours_) return;
    set(original);
    Py_DECREF(std::exchange(function_, nullptr));
  }

  vectorcallfunc original = nullptr;

 private:
  void set(vectorcallfunc chosen) {
#if PY_VERSION_HEX >= 0x030C0000
    PyFunction_SetVectorcall(function_, chosen);
#else
    function_->vectorcall = chosen;
#endif
  }

  PyFunctionObject* function_ = nullptr;
  vectorcallfunc ours_ = nullptr;
};

entry_point module_call, epoch_start, worker_loop, range_start;
PyTypeObject* module_type = nullptr;
module_labels& labels = *new module_labels;
pid_t iterating_process = 0;

record::u32 label_of(PyObject* module) {
  try {
    return labels.of(module, module_type);
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

PyObject* call_module(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  const bool is_wanted = (runtime->notes.wanted_details & options::operators) != 0 && PyVectorcall_NARGS(count) > 0;
  PyObject* module = is_wanted ? arguments[0] : nullptr;
  const record::u32 label = is_wanted ? label_of(module) : 0;
  const bool entered = label != 0 && runtime->sites.enter_module(module, label);
  PyObject* result = module_call.original(function, arguments, count, keywords);
  if (entered) runtime->sites.exit_call(module);
  return result;
}

PyObject* start_epoch(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  iterating_process = getpid();
  const bool entered = runtime->sites.enter_range(function, "enumerate(DataLoader)#DataLoader.__iter__");
  PyObject* result = epoch_start.original(function, arguments, count, keywords);
  if (entered) runtime->sites.exit_call(function);
  return result;
}

PyObject* run_worker(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  const auto leave_out = [] { return runtime->sites.leave_out_operators(), true; };
  if (getpid() != iterating_process && !guarded(false, leave_out)) PyErr_Clear();  // a thread may be a worker too
  return worker_loop.original(function, arguments, count, keywords);
}

bool may_end_step(PyObject* range) {
  const nb::object name = nb::getattr(range, "name", nb::none());
  std::string_view text;
  if (!nb::try_cast(name, text)) return false;
  if (text.starts_with(format::optimizer_range) && (runtime->notes.wanted_details & options::memory) != 0) {
    // PyTorch's wrapper around `step` is the caller.
    PyObject* optimizer = first_wrapped_argument(PyThreadState_Get(), 1);
    if (optimizer != nullptr && !guarded(false, [&] { return identify_optimizer(optimizer), true; })) PyErr_Clear();
  }
  return runtime->sites.before_range(text);
}

PyObject* start_range(PyObject* function, PyObject* const* arguments, std::size_t count, PyObject* keywords) {
  const bool is_watched = PyVectorcall_NARGS(count) > 0 && may_end_step(arguments[0]);
  PyObject* result = range_start.original(function, arguments, count, keywords);
  if (is_watched) runtime->sites.after_range_began();
  return result;
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("on_torch_loaded", [](std::string_view version, bool is_release_build) {
    return runtime->sites.on_torch_loaded(version, is_release_build);
  });
  module.def("wanted_by_open_sessions", [] {
    unsigned kept = 0;
    bool has_budget = false;
    for (const detail::session_summary& each : runtime->sessions.list()) {
      kept |= each.options.wanted(false);
      has_budget = has_budget || each.options.retention.has_budget();
    }
    return nb::make_tuple((kept & options::operators) != 0, (kept & options::step_scope) != 0, has_budget,
                          (kept & options::memory) != 0);
  });
  module.def("watch_modules", [](const nb::type_object& base, nb::handle call) {
    module_type = reinterpret_cast<PyTypeObject*>(base.ptr());
    module_call.replace(call, call_module);
  });
  module.def("watch_loaders", [](nb::handle iterate, nb::handle work) {
    epoch_start.replace(iterate, start_epoch);
    worker_loop.replace(work, run_worker);
  });
  module.def("watch_ranges", [](nb::handle enter) { range_start.replace(enter, start_range); });
  module.def("stop_watching_ranges", [] { range_start.put_back(); });
  module.def("stop_watching_torch", [] {
    for (entry_point* each : {&module_call, &epoch_start, &worker_loop}) each->put_back();
    labels.clear();
  });
}

}  // namespace kernlight::python
