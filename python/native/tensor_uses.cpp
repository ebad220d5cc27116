#include "tensor_uses.hpp"

#include <unordered_map>

namespace kernlight::python {
namespace {

using format::memory_use;

PyTypeObject* tensor_type = nullptr;

// The object begins with its implementation's address. PyTorch 2.9 has a flag before that.
const void* implementation_of(PyObject* tensor) {
  const auto* words = reinterpret_cast<const void* const*>(tensor + 1);
  return reinterpret_cast<std::uintptr_t>(words[0]) > 1 ? words[0] : words[1];
}

void identify(PyObject* held, memory_use use, record::u32 module) {
  static PyObject* const local_part = PyUnicode_InternFromString("_local_tensor");
  if (tensor_type == nullptr || !PyObject_TypeCheck(held, tensor_type)) return;
  const void* tensor = implementation_of(held);
  if (tensor == nullptr || runtime->memory.identify_tensor(tensor, use, module)) return;
  // A DTensor keeps this rank's part in a slot.
  PyObject* slot = _PyType_Lookup(Py_TYPE(held), local_part);
  if (slot == nullptr || !Py_IS_TYPE(slot, &PyMemberDescr_Type)) return;
  const nb::object part = nb::steal(PyObject_GenericGetAttr(held, local_part));
  PyErr_Clear();
  if (part.is_valid() && part.ptr() != held) identify(part.ptr(), use, module);
}

void for_each_item(PyObject* dictionary, auto&& visit) {
  PyObject *key = nullptr, *value = nullptr;
  for (Py_ssize_t next = 0;
       dictionary != nullptr && PyDict_Check(dictionary) && PyDict_Next(dictionary, &next, &key, &value) != 0;)
    visit(key, value);
}

}  // namespace

void identify_parameters(PyObject* module, record::u32 label) {
  static PyObject *const parameters = PyUnicode_InternFromString("_parameters"), *const buffers =
                                                                                     PyUnicode_InternFromString(
                                                                                         "_buffers");
  record::u32 site = 0;
  for (PyObject* name : {parameters, buffers}) {
    for_each_item(own_attribute(module, name), [&](PyObject* /*key*/, PyObject* tensor) {
      if (site == 0) site = runtime->memory.site_of_module(label);
      identify(tensor, memory_use::parameter, site);
    });
  }
}

void identify_optimizer(PyObject* optimizer) {
  constexpr std::size_t most_optimizers = 4096;
  static PyObject* const state = PyUnicode_InternFromString("state");
  static auto& seen_in = *new std::unordered_map<PyObject*, record::u32>;
  if (seen_in.size() > most_optimizers) seen_in.clear();
  const record::u32 epoch = runtime->memory.epoch;
  record::u32& seen = seen_in[optimizer];
  if (seen == epoch) return;
  for_each_item(own_attribute(optimizer, state), [&](PyObject* parameter, PyObject* its) {
    seen = epoch;  // before its first step it has no state
    identify(parameter, memory_use::parameter, 0);
    for_each_item(its, [](PyObject* /*key*/, PyObject* tensor) { identify(tensor, memory_use::optimizer_state, 0); });
  });
}

// A loss and its detached copy share their memory. Only the tensor itself shows whether the graph is kept too.
void note_losses(PyObject* roots) {
  static auto& recent = *new std::array<nb::object, 2>;
  if (tensor_type == nullptr || (runtime->notes.wanted_details & options::memory) == 0 || !PyTuple_Check(roots) ||
      PyTuple_GET_SIZE(roots) == 0) {
    return;
  }
  nb::object newest = nb::steal(PyWeakref_NewRef(PyTuple_GET_ITEM(roots, 0), nullptr));
  PyErr_Clear();
  const nb::object oldest = std::exchange(recent[0], std::exchange(recent[1], std::move(newest)));
  PyObject* loss = oldest.is_valid() ? reinterpret_cast<PyWeakReference*>(oldest.ptr())->wr_object : Py_None;
  if (Py_REFCNT(loss) > 0) identify(loss, memory_use::kept_loss, 0);
}

void bind_memory(nb::module_& module) {
  module.def("watch_allocator", [](const nb::type_object& tensors) {
    tensor_type = reinterpret_cast<PyTypeObject*>(tensors.ptr());
    runtime->memory.watch_torch_allocator();
  });
  module.def("set_memory_fraction",
             [](int device, double fraction) { runtime->memory.set_fraction(device, fraction); });
}

}  // namespace kernlight::python
