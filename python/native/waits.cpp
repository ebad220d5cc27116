// Garbage collections, compilations and the ends of steps.
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"

namespace kernlight::python {
namespace {

constexpr record::u64 shortest_collection_ns = 20'000;

// For `gc.callbacks`. Only one collection runs at a time.
void on_collection(const nb::str& phase, const nb::dict& facts) {
  static record::u64 began = 0;
  const bool begins = PyUnicode_CompareWithASCIIString(phase.ptr(), "start") == 0;
  const record::u64 now = record::now_ns(), since = std::exchange(began, begins ? now : 0);
  if (begins || since == 0 || now - since < shortest_collection_ns) return;
  const std::string name = "generation " + std::to_string(nb::cast<int>(facts["generation"]));
  runtime->sites.add_wait(format::wait_cause::garbage_collection, name, since);
}

PyObject* mark_step(PyObject* /*unused*/, PyObject* /*unused*/) {
  runtime->sites.mark_step();
  Py_RETURN_NONE;
}

PyMethodDef step_functions[] = {{"step", mark_step, METH_NOARGS,
                                 "step()\n--\n\nMarks the end of a step, such as one iteration of a training loop."},
                                {}};

}  // namespace

void bind_waits(nb::module_& module) {
  if (PyModule_AddFunctions(module.ptr(), step_functions) != 0) throw nb::python_error();
  module.def("on_collection", on_collection);
  module.def("begin_compiling", [](bool traces) { return runtime->sites.begin_compiling(traces), record::now_ns(); });
  module.def("end_compiling", [](bool traces, std::string_view name, record::u64 start) {
    runtime->sites.end_compiling(traces, name, start);
  });
  module.def("add_compiling", [](std::string_view name, record::u64 duration) {
    runtime->sites.add_wait(format::wait_cause::compilation, name, record::now_ns() - duration);
  });
}

}  // namespace kernlight::python
