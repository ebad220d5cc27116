#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include "library/runtime.hpp"

namespace kernlight::python {

namespace nb = nanobind;
using detail::frame;
using detail::lane;

// Set when the module is imported.
inline detail::runtime* runtime = nullptr;

void bind_sessions(nb::module_& module);
void bind_scopes(nb::module_& module);
void bind_measurements(nb::module_& module);
void bind_late_metrics(nb::module_& module);
void bind_hook_points(nb::module_& module);
void bind_hook_manager(nb::module_& module);
void bind_modes(nb::module_& module);
void bind_kernel_facts(nb::module_& module);
void bind_triton_launches(nb::module_& module);
void bind_lines(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_waits(nb::module_& module);
void bind_moments(nb::module_& module);
void bind_memory(nb::module_& module);

// `point` must be a HookPoint.
bool has_callbacks(PyObject* point);

// Needs no GIL, and never fails on a text that is not valid.
void append_text(std::string& out, PyObject* text);

// From the object's own dictionary, so that no Python code runs. Borrowed, or null.
inline PyObject* own_attribute(PyObject* object, PyObject* name) {
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(object, nullptr));
  PyObject* found = attributes.is_valid() ? PyDict_GetItem(attributes.ptr(), name) : nullptr;
  PyErr_Clear();
  return found;
}

// For `context="python"`. See record::python_stack_reader.
record::u32 read_python_stack(record::u32 parent);

// While Python shuts down, it ends a daemon thread that asks for the GIL by unwinding it. That would abort the
// process in our frames, so the thread waits for the end instead, as it does by itself from Python 3.14.
[[noreturn]] inline void wait_for_the_end() {
  while (true) pause();
}

// For a function of Python's C API: turns C++ exceptions into Python's, and then returns `failure`.
template <class Result>
Result guarded(Result failure, auto&& body) noexcept {
  try {
    return body();
  } catch (abi::__forced_unwind&) {
    wait_for_the_end();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(error.type() == nb::exception_type::type_error ? PyExc_TypeError : PyExc_ValueError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return failure;
}

}  // namespace kernlight::python
