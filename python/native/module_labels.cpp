#include "module_labels.hpp"

#include <unordered_set>
#include <vector>

#include "interpreter.h"
#include "tensor_uses.hpp"

namespace kernlight::python {
namespace {

struct member {
  nb::object module;
  std::size_t parent = 0;
  nb::object name;
};

// Null for a module that keeps them elsewhere, as one of TorchScript does.
PyObject* children_of(PyObject* module) {
  static PyObject* const key = PyUnicode_InternFromString("_modules");
  PyObject* children = own_attribute(module, key);
  return children != nullptr && PyDict_Check(children) ? children : nullptr;
}

// Each module once, after its parent.
std::vector<member> tree_of(PyObject* root) {
  std::vector<member> tree{{nb::borrow(root)}};
  std::unordered_set<PyObject*> seen{root};
  for (std::size_t at = 0; at < tree.size(); ++at) {
    PyObject *children = children_of(tree[at].module.ptr()), *name = nullptr, *child = nullptr;
    for (Py_ssize_t next = 0; children != nullptr && PyDict_Next(children, &next, &name, &child) != 0;) {
      if (child != Py_None && PyUnicode_Check(name) && seen.insert(child).second)
        tree.push_back({nb::borrow(child), at, nb::borrow(name)});
    }
  }
  return tree;
}

// Under these names, the wrappers of torch.compile, FSDP and checkpointing hold the module that they stand for.
bool is_wrapped(std::string_view name) {
  return name == "_orig_mod" || name == "_fsdp_wrapped_module" || name == "_checkpoint_wrapped_module";
}

}  // namespace

// Its model is the outermost module that holds it and has a method running. That need not have been called as a module.
module_labels::entry* module_labels::learn(PyObject* module, PyTypeObject* base) {
  std::vector<nb::object> callers;
  for (const void* frame = innermost_frame(PyThreadState_Get()); frame != nullptr;) {
    PyObject* self = first_argument(frame);
    if (self != nullptr && self != module && PyObject_TypeCheck(self, base) &&
        (callers.empty() || callers.back().ptr() != self)) {
      callers.push_back(nb::borrow(self));
    }
    python_frame unused{};
    frame = read_frame(frame, &unused);
  }
  const auto model = std::find_if(callers.rbegin(), callers.rend(), [&](const nb::object& each) {
    return std::ranges::any_of(tree_of(each.ptr()), [&](const member& one) { return one.module.ptr() == module; });
  });
  name_tree(model == callers.rend() ? module : model->ptr());
  return find(module);
}

void module_labels::identify_tree(PyObject* root, record::u32 epoch) {
  const bool is_wanted = (runtime->notes.wanted_details & options::memory) != 0;
  for (const member& each : tree_of(root)) {
    entry* known = find(each.module.ptr());
    if (known != nullptr && std::exchange(known->identified_in, epoch) != epoch && is_wanted)
      identify_parameters(each.module.ptr(), known->label);
  }
}

void module_labels::name_tree(PyObject* root) {
  const std::vector<member> tree = tree_of(root);
  const entry* known_root = find(root);
  const std::size_t size = std::max(tree.size(), known_root == nullptr ? 0 : known_root->tree_size);
  std::vector<std::string> paths{known_root == nullptr ? "" : known_root->path};
  std::vector<PyTypeObject*> types{Py_TYPE(root)};
  std::vector<bool> stands_for_parent{false};
  for (const member& each : std::span(tree).subspan(1)) {
    std::string name, path = paths[each.parent];
    append_text(name, each.name.ptr());
    if (!is_wrapped(name)) path.append(path.empty() ? "" : ".").append(name);
    paths.push_back(std::move(path));
    types.push_back(Py_TYPE(each.module.ptr()));
    stands_for_parent.push_back(is_wrapped(name));
  }
  for (std::size_t at = tree.size(); at-- > 0;) {
    if (stands_for_parent[at]) types[tree[at].parent] = types[at];
    PyObject* module = tree[at].module.ptr();
    // A slice of a Sequential is a small model of its own, which must not rename its members.
    if (const entry* known = find(module); known != nullptr && known->tree_size >= size) continue;
    nb::object reference = nb::steal(PyWeakref_NewRef(module, nullptr));
    PyErr_Clear();
    if (!reference.is_valid()) continue;
    std::string label = types[at]->tp_name;
    std::ranges::replace(label, ' ', '_');
    if (!paths[at].empty()) label.append(" ").append(paths[at]);
    known_[module] = {std::move(reference), runtime->notes.intern(label), size, std::move(paths[at])};
  }
  if (known_.size() < sweep_at_) return;
  std::erase_if(known_, [&](const auto& each) { return find(each.first) == nullptr; });
  sweep_at_ = 2 * known_.size() + 1024;
}

}  // namespace kernlight::python
