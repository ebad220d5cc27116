#pragma once

#include <string>
#include <unordered_map>

#include "bindings.hpp"

namespace kernlight::python {

// The text "CLASS PATH" of each of PyTorch's modules. It needs the GIL, but runs no Python code, which Dynamo would try
// to compile. It stores nothing on a module, and keeps none alive.
class module_labels {
 public:
  // The id of the text, or 0 if it can have none. `base` is torch.nn.Module. Once in each epoch of memory, the
  // parameters within the module are identified too.
  record::u32 of(PyObject* module, PyTypeObject* base) {
    const entry* found = find(module);
    if (found == nullptr) found = learn(module, base);
    if (found == nullptr) return 0;
    const record::u32 label = found->label, epoch = runtime->memory.epoch.load(std::memory_order_relaxed);
    if (found->identified_in != epoch) identify_tree(module, epoch);
    return label;
  }

  void clear() { std::exchange(known_, {}); }

 private:
  struct entry {
    nb::object reference;  // weak
    record::u32 label = 0;
    std::size_t tree_size = 0;  // of the model within which it has its path
    std::string path;
    record::u32 identified_in = 0;
  };

  entry* find(PyObject* module) {
    const auto found = known_.find(module);
    const bool is_same =
        found != known_.end() && reinterpret_cast<PyWeakReference*>(found->second.reference.ptr())->wr_object == module;
    return is_same ? &found->second : nullptr;
  }
  entry* learn(PyObject* module, PyTypeObject* base);
  void identify_tree(PyObject* root, record::u32 epoch);
  void name_tree(PyObject* root);

  std::unordered_map<PyObject*, entry> known_;
  std::size_t sweep_at_ = 1024;
};

}  // namespace kernlight::python
