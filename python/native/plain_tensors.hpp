// Reads a tensor of PyTorch's through that library's stable C functions, which cost far less than its Python methods.
#pragma once

#include "bindings.hpp"

namespace kernlight::python {

struct tensor_facts {
  std::int32_t dtype = 0, device = 0;  // the second is negative on the host
  std::int64_t offset = 0;
  void* address = nullptr;
  std::span<const std::int64_t> shape, strides;  // borrowed from the tensor
};

// Under the GIL.
class plain_tensors {
 public:
  // Its type must answer as `torch.Tensor` does. Objects of that type can be read from now on, if PyTorch allows.
  void learn(PyObject* tensor);
  // False for an object of any other type, and for a tensor without strides.
  bool read(PyObject* object, tensor_facts& into);

 private:
  template <class Result>
  using getter = std::int32_t (*)(const void* handle, Result* into);

  bool find_functions();
  [[nodiscard]] bool knows_type_of(nb::handle object) const;

  std::vector<nb::object> types_;
  std::size_t handle_at_ = 0;  // within the Python object
  bool has_failed_ = false;
  std::int32_t strided_ = 0;
  getter<std::int32_t> layout_ = nullptr, dtype_ = nullptr, device_ = nullptr;
  getter<std::int64_t> dimensions_ = nullptr, offset_ = nullptr;
  getter<const std::int64_t*> sizes_ = nullptr, strides_ = nullptr;
  getter<void*> address_ = nullptr;
};

}  // namespace kernlight::python
