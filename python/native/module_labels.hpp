#pragma once

#include <string>
#include <unordered_map>

#include "bindings.hpp"

namespace kernlight::python {

// The text "CLASS PATH" of each of PyTorch's modules. It needs the GIL, but runs no Python code, which Dynamo would try
// to compile. It stores nothing on a module, and keeps none alive.
class module_labels {
 public:
  // The id of the text, or 0 if it can have none. `base` is torch.nn.Module.
  record::u32 of(PyObject* module, PyTypeObject* base) {
    const entry* found = find(module);
    return found != nullptr ? found->label : learn(module, base);
  }

  void clear() { std::exchange(known_, {}); }

 private:
  struct entry {
    nb::object reference;  // weak
    record::u32 label = 0;
    std::size_t tree_size = 0;  // of the model within which it has its path
    std::string path;
  };

  [[nodiscard]] const entry* find(PyObject* module) const {
    const auto found = known_.find(module);
    const bool is_same =
        found != known_.end() && reinterpret_cast<PyWeakReference*>(found->second.reference.ptr())->wr_object == module;
    return is_same ? &found->second : nullptr;
  }
  record::u32 learn(PyObject* module, PyTypeObject* base);
  void name_tree(PyObject* root);

  std::unordered_map<PyObject*, entry> known_;
  std::size_t sweep_at_ = 1024;
};

}  // namespace kernlight::python
