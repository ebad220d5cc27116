#include "values.hpp"

#include <fmt/format.h>

#include <deque>
#include <unordered_map>

#include "arguments.hpp"
#include "format/limits.hpp"
#include "plain_tensors.hpp"

namespace kernlight::python {
namespace {

constexpr unsigned deepest_argument = 12;
constexpr std::size_t longest_string = 1024, most_items = 256, most_dimensions = 64, most_rules = 4096;

// As `Rule` in values.py.
enum class way : std::uint8_t { tensor, fields, text, repr, sequence, mapping, integer, real, string };
struct rule {
  nb::object type;  // so that its address is not reused
  way how = way::repr;
  nb::object label, class_name, detail;
};

struct known_dtype {
  nb::object dtype;
  std::string name;
  std::uint64_t bytes = 0;
};

// All under the GIL.
struct knowledge {
  nb::object glue = nb::module_::import_("kernlight._triton.values");
  nb::object argument_type = glue.attr("Argument"), bounded_repr = glue.attr("bounded_repr");
  std::unordered_map<PyTypeObject*, rule> rules;
  PyTypeObject* tensor_type = nullptr;  // the last that was seen; `rules` keeps it alive
  std::deque<known_dtype> dtypes;
  std::deque<std::string> devices;
  plain_tensors plain;
  std::array<const known_dtype*, 128> dtypes_by_number{};
  PyObject *shape = PyUnicode_InternFromString("shape"), *stride = PyUnicode_InternFromString("stride"),
           *dtype = PyUnicode_InternFromString("dtype"), *data_ptr = PyUnicode_InternFromString("data_ptr"),
           *get_device = PyUnicode_InternFromString("get_device"),
           *storage_offset = PyUnicode_InternFromString("storage_offset");
};

// Not a static initializer: the import may let another thread run, which would then wait for it with the GIL.
knowledge& known() {
  static knowledge* made = nullptr;
  if (made == nullptr) [[unlikely]] {
    auto fresh = std::make_unique<knowledge>();
    if (made == nullptr) made = fresh.release();
  }
  return *made;
}

void forget_error() {
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
  PyErr_Clear();
}

rule rule_for(PyTypeObject* type) {
  knowledge& all = known();
  if (const auto found = all.rules.find(type); found != all.rules.end()) return found->second;
  const nb::handle as_object(reinterpret_cast<PyObject*>(type));
  const nb::object given = all.glue.attr("rule_for")(as_object);
  if (all.rules.size() >= most_rules) {
    all.tensor_type = nullptr;
    std::exchange(all.rules, {});
  }
  return all.rules[type] = {nb::borrow(as_object), static_cast<way>(nb::cast<int>(given[0])), given[1], given[2],
                            given[3]};
}

nb::object call_method(PyObject* object, PyObject* name) {
  return nb::steal(PyObject_VectorcallMethod(name, &object, 1, nullptr));
}

bool read_number(const nb::object& number, std::int64_t& out) {
  if (!number) return false;
  out = PyLong_AsLongLong(number.ptr());
  return out != -1 || PyErr_Occurred() == nullptr;
}

using dimensions = std::array<std::int64_t, most_dimensions>;

bool read_numbers(const nb::object& tuple, dimensions& out, std::size_t& count) {
  if (!tuple || !PyTuple_Check(tuple.ptr())) return false;
  count = static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()));
  for (std::size_t at = 0; at < count && at < out.size(); ++at) {
    if (!read_number(nb::borrow(PyTuple_GET_ITEM(tuple.ptr(), at)), out[at])) return false;
  }
  return count <= out.size();
}

const known_dtype* dtype_of(PyObject* tensor) {
  const nb::object dtype = nb::steal(PyObject_GetAttr(tensor, known().dtype));
  if (!dtype) return nullptr;
  for (const known_dtype& each : known().dtypes) {
    if (each.dtype.is(dtype)) return &each;
  }
  const nb::object name = nb::steal(PyObject_Str(dtype.ptr()));
  std::int64_t bytes = 0;
  if (!name || !read_number(nb::steal(PyObject_CallMethod(tensor, "element_size", nullptr)), bytes)) return nullptr;
  const utf8 whole(name.ptr(), "");
  return &known().dtypes.emplace_back(known_dtype{dtype, std::string(whole.view().substr(whole.view().rfind('.') + 1)),
                                                  static_cast<std::uint64_t>(bytes)});
}

// A kernel can be given only its own GPU's memory, and the host's.
std::string_view device_named(std::int64_t index) {
  if (index < 0) return "cpu";
  auto& names = known().devices;
  while (std::cmp_less_equal(names.size(), index)) names.push_back(fmt::format("cuda:{}", names.size()));
  return names[static_cast<std::size_t>(index)];
}

}  // namespace

void value_encoder::argument(PyObject* object, unsigned depth) {
  if (object == Py_None) return out_.null();
  if (PyBool_Check(object)) return out_.boolean(object == Py_True);
  if (PyLong_CheckExact(object) && integer(object)) return;
  if (PyFloat_CheckExact(object)) return out_.real(PyFloat_AS_DOUBLE(object));
  if (depth > deepest_argument || out_.view().size() > room_) [[unlikely]] {
    out_.map(1);
    out_.key("type");
    return out_.text("omitted");
  }
  if (plain_tensor(object) || (Py_TYPE(object) == known().tensor_type && tensor(object))) return;
  by_rule(object, depth);
}

bool value_encoder::integer(PyObject* object) {
  int overflow = 0;
  const long long number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) {
    out_.integer(number);
    return true;
  }
  const unsigned long long large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    return false;
  }
  out_.large(large);
  return true;
}

void value_encoder::string(PyObject* object) {
  const utf8 text(object, "");
  if (text.view().size() <= longest_string) return out_.text(text.view());
  labelled("str", {}, "repr");
  described_by(known().bounded_repr, object);
}

// From a copy, because describing one item may run code that changes a list.
void value_encoder::sequence(PyObject* object, unsigned depth) {
  const nb::object items = nb::steal(PyList_Check(object) ? PyList_AsTuple(object) : Py_NewRef(object));
  if (!items) throw nb::python_error();
  const auto size = static_cast<std::size_t>(PyTuple_GET_SIZE(items.ptr())), shown = std::min(size, most_items);
  out_.list(shown + (shown < size ? 1 : 0));
  for (std::size_t at = 0; at < shown; ++at) argument(PyTuple_GET_ITEM(items.ptr(), at), depth + 1);
  if (shown < size) argument(object, deepest_argument + 1);
}

bool value_encoder::plain_tensor(PyObject* object) {
  knowledge& all = known();
  tensor_facts its;
  if (!all.plain.read(object, its) || its.shape.size() > most_dimensions ||
      std::cmp_greater_equal(its.device, format::max_devices) ||
      static_cast<std::size_t>(its.dtype) >= all.dtypes_by_number.size()) {
    return false;
  }
  const known_dtype*& dtype = all.dtypes_by_number[static_cast<std::size_t>(its.dtype)];
  if (dtype == nullptr) [[unlikely]] {
    // That runs Python, after which the sizes may be elsewhere.
    dtype = dtype_of(object);
    if (dtype == nullptr) forget_error();
    return false;
  }
  out_.tensor({dtype->name, device_named(its.device), dtype->bytes, static_cast<std::uint64_t>(its.offset),
               reinterpret_cast<std::uintptr_t>(its.address), its.shape, its.strides});
  if (tensors) nb::borrow<nb::list>(tensors).append(nb::handle(object));
  return true;
}

bool value_encoder::tensor(PyObject* object) {
  const knowledge& names = known();
  dimensions shape, strides;
  std::size_t rank = 0, stride_count = 0;
  std::int64_t address = 0, offset = 0, device = 0;
  const known_dtype* dtype = dtype_of(object);
  if (dtype == nullptr || !read_numbers(nb::steal(PyObject_GetAttr(object, names.shape)), shape, rank) ||
      !read_numbers(call_method(object, names.stride), strides, stride_count) || stride_count != rank ||
      !read_number(call_method(object, names.data_ptr), address) ||
      !read_number(call_method(object, names.storage_offset), offset) ||
      !read_number(call_method(object, names.get_device), device) ||
      std::cmp_greater_equal(device, format::max_devices)) {
    if (PyErr_Occurred() != nullptr) forget_error();
    return false;
  }
  out_.tensor({dtype->name, device_named(device), dtype->bytes, static_cast<std::uint64_t>(offset),
               static_cast<std::uint64_t>(address), std::span(shape).first(rank), std::span(strides).first(rank)});
  if (tensors) nb::borrow<nb::list>(tensors).append(nb::handle(object));
  return true;
}

// Begins a map, whose last member's value must follow.
void value_encoder::labelled(std::string_view label, nb::handle class_name, std::string_view key) {
  const bool has_class = class_name && !class_name.is_none();
  out_.map(has_class ? 3 : 2);
  out_.key("type");
  out_.text(label);
  if (has_class) {
    out_.key("class");
    out_.text(utf8(class_name.ptr(), "").view());
  }
  out_.key(key);
}

void value_encoder::described_by(nb::handle function, PyObject* object) {
  const nb::object text = nb::steal(PyObject_CallOneArg(function.ptr(), object));
  if (!text) forget_error();
  if (!text || !PyUnicode_Check(text.ptr())) return out_.text("<cannot be shown>");
  out_.text(utf8(text.ptr(), "").view().substr(0, longest_string));
}

void value_encoder::by_rule(PyObject* object, unsigned depth) {
  const rule chosen = rule_for(Py_TYPE(object));
  const utf8 label(chosen.label.ptr(), "");
  switch (chosen.how) {
    case way::tensor:
      known().tensor_type = Py_TYPE(object);
      if (chosen.detail.is(Py_True)) known().plain.learn(object);
      if (tensor(object)) return;
      break;
    case way::integer:
      if (integer(object)) return;
      break;
    case way::real: return out_.real(PyFloat_AS_DOUBLE(object));
    case way::string: return string(object);
    case way::sequence: return sequence(object, depth);
    case way::text: labelled(label.view(), chosen.class_name, "value"); return described_by(chosen.detail, object);
    case way::fields:
      labelled(label.view(), chosen.class_name, "fields");
      out_.map(nb::len(chosen.detail));
      for (const nb::handle name : nb::borrow<nb::tuple>(chosen.detail)) {
        const nb::object field = nb::steal(PyObject_GetAttr(object, name.ptr()));
        if (!field) forget_error();
        out_.key(utf8(name.ptr(), "").view());
        argument(field ? field.ptr() : Py_None, depth + 1);
      }
      return;
    case way::mapping: {
      const nb::object items = nb::steal(PyDict_Items(object));
      if (!items) throw nb::python_error();
      labelled(label.view(), chosen.class_name, "items");
      return sequence(items.ptr(), depth);
    }
    case way::repr: break;
  }
  labelled(label.view(), chosen.class_name, "repr");
  described_by(known().bounded_repr, object);
}

void value_encoder::document(nb::handle object) {
  if (PyUnicode_Check(object.ptr())) return out_.text(utf8(object.ptr(), "").view());
  if (object.type().is(known().argument_type)) return argument(object.attr("value").ptr());
  if (PyDict_CheckExact(object.ptr())) {
    out_.map(nb::len(object));
    for (const auto [name, member] : nb::borrow<nb::dict>(object)) {
      out_.key(utf8(nb::str(name).ptr(), "").view());
      document(member);
    }
  } else if (PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr())) {
    out_.list(nb::len(object));
    for (const nb::handle item : object) document(item);
  } else {
    argument(object.ptr());
  }
}

}  // namespace kernlight::python
