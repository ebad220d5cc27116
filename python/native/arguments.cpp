#include "arguments.hpp"

namespace kernlight::python {
namespace {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

[[noreturn]] void wrong_type(const std::string& subject, PyObject* given, const char* remedy) {
  throw nb::type_error((subject + " is of type " + Py_TYPE(given)->tp_name + ". " + remedy).c_str());
}

bool is_instance(PyObject* value, const char* module, const char* type) {
  return PyObject_IsInstance(value, nb::module_::import_(module).attr(type).ptr()) == 1;
}

}  // namespace

void utf8::encode(PyObject* text, const char* role) {
  if (!PyUnicode_Check(text)) wrong_type(role, text, "Pass a str.");
  encoded_ = checked(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
  view_ = {PyBytes_AS_STRING(encoded_.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(encoded_.ptr()))};
}

void metric_values::convert(PyObject* mapping) {
  if (!PyDict_Check(mapping) && !is_instance(mapping, "collections.abc", "Mapping")) {
    wrong_type("metrics", mapping, "Pass a dict such as {\"flops\": 2e9}.");
  }
  // A copy, because converting a value may run code that changes the mapping.
  items_ = checked(PyDict_New());
  if (PyDict_Merge(items_.ptr(), mapping, 1) != 0) throw nb::python_error();
  values_.reserve(static_cast<std::size_t>(PyDict_GET_SIZE(items_.ptr())));
  texts_.reserve(values_.capacity());
  PyObject *name = nullptr, *value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(items_.ptr(), &at, &name, &value) != 0;) add(name, value);
}

void metric_values::add(PyObject* name, PyObject* value) {
  const std::string_view key = texts_.emplace_back(name, "a metric's name").view();
  if (PyUnicode_Check(value)) {
    values_.emplace_back(key, texts_.emplace_back(value, "").view());
    return;
  }
  // NumPy's scalars count as numbers. A tensor does not: reading it would wait for the GPU.
  const bool builtin = PyLong_Check(value) || PyFloat_Check(value);
  if (!builtin && !is_instance(value, "numbers", "Real")) {
    wrong_type("the metric \"" + std::string(key) + "\"", value,
               "Pass an int, a float or a str; for a tensor, its .item().");
  }
  if (PyIndex_Check(value) != 0) {
    int overflow = 0;
    const std::int64_t integer = PyLong_AsLongLongAndOverflow(checked(PyNumber_Index(value)).ptr(), &overflow);
    if (overflow == 0) {
      values_.emplace_back(key, integer);
      return;
    }
  }
  const double real = PyFloat_AsDouble(value);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  values_.emplace_back(key, real);
}

}  // namespace kernlight::python
