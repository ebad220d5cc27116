#include "plain_tensors.hpp"

#include <dlfcn.h>

#include <algorithm>

namespace kernlight::python {

bool plain_tensors::find_functions() {
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  const auto find = [&]<class Pointer>(Pointer& into, const std::string& name) {
    into = reinterpret_cast<Pointer>(dlsym(library, ("aoti_torch_" + name).c_str()));
    return into != nullptr;
  };
  std::int32_t (*strided)() = nullptr;
  if (library == nullptr || !find(strided, "layout_strided")) return false;
  strided_ = strided();
  return find(layout_, "get_layout") && find(dtype_, "get_dtype") && find(device_, "get_device_index") &&
         find(dimensions_, "get_dim") && find(offset_, "get_storage_offset") && find(sizes_, "get_sizes") &&
         find(strides_, "get_strides") && find(address_, "get_data_ptr");
}

bool plain_tensors::knows_type_of(nb::handle object) const {
  return std::ranges::any_of(types_, [type = object.type()](const nb::object& each) { return each.is(type); });
}

// A handle is the address of the word that points to the tensor's implementation, which `_cdata` gives.
void plain_tensors::learn(PyObject* tensor) {
  if (has_failed_ || knows_type_of(tensor)) return;
  const nb::object given = nb::getattr(tensor, "_cdata", nb::none());
  void* implementation = PyLong_Check(given.ptr()) ? PyLong_AsVoidPtr(given.ptr()) : nullptr;
  const std::size_t most_words = static_cast<std::size_t>(Py_TYPE(tensor)->tp_basicsize) / sizeof(void*);
  const std::span words(reinterpret_cast<void* const*>(tensor), most_words);
  const auto found = std::ranges::find(words, implementation);
  has_failed_ = implementation == nullptr || found == words.end() || !find_functions();
  if (has_failed_) return;
  handle_at_ = static_cast<std::size_t>(found - words.begin()) * sizeof(void*);
  types_.push_back(nb::borrow(nb::handle(tensor).type()));
}

bool plain_tensors::read(PyObject* object, tensor_facts& into) {
  if (has_failed_ || !knows_type_of(object)) return false;
  const void* handle = reinterpret_cast<const char*>(object) + handle_at_;
  std::int32_t layout = 0;
  if (layout_(handle, &layout) == 0 && layout != strided_) return false;
  std::int64_t dimensions = 0;
  const std::int64_t *sizes = nullptr, *strides = nullptr;
  // PyTorch logs each failure, as for a nested tensor, so the first is the last.
  has_failed_ = sizes_(handle, &sizes) != 0 || strides_(handle, &strides) != 0 ||
                dimensions_(handle, &dimensions) != 0 || dtype_(handle, &into.dtype) != 0 ||
                device_(handle, &into.device) != 0 || offset_(handle, &into.offset) != 0 ||
                address_(handle, &into.address) != 0;
  into.shape = {sizes, static_cast<std::size_t>(dimensions)};
  into.strides = {strides, static_cast<std::size_t>(dimensions)};
  return !has_failed_;
}

}  // namespace kernlight::python
