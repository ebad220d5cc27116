#include "torch/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "text/scan.hpp"

namespace kernlight::torch {
namespace {

bool is_known(std::string_view version) {
  const auto minor = text::whole_number(text::before(text::after(version, "."), "."));
  return text::whole_number(text::before(version, ".")) == abi::major_version && minor && *minor >= abi::oldest_minor &&
         *minor <= abi::newest_minor;
}

// The undefined tensor has the sizes that every tensor begins with: one dimension, of size 0 and stride 1.
bool finds_shape(library& found) {
  for (const std::size_t offset : {56, 64}) {
    found.shape_at = offset;
    const abi::tensor_shape& shape = found.shape_of(found.undefined_tensor);
    const auto& numbers = shape.sizes_then_strides;
    if (shape.dimensions == 1 && numbers[0] == 0 && numbers[abi::tensor_shape::most_inline] == 1 &&
        shape.storage_offset == 0 && shape.has_sizes()) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string find_library(std::string_view version, bool is_release_build) {
  if (!is_known(version)) return "this version is not known to be safe";
  if (!is_release_build) return "it is a debug build, or has the old C++ ABI";
  void* handle = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return "its libtorch_cpu.so is not loaded";
  library found;
  const char* missing = nullptr;
  const auto find = [&]<class Pointer>(Pointer& into, const char* symbol) {
    into = reinterpret_cast<Pointer>(dlsym(handle, symbol));
    if (into == nullptr) missing = symbol;
  };
  find(found.add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
  find(found.remove_callback, "_ZN2at14removeCallbackEm");
  find(found.name_of, "_ZNK2at14RecordFunction4nameEv");
  find(found.is_tensor_list, "_ZNK3c106IValue12isTensorListEv");
  find(found.undefined_tensor, "_ZN3c1019UndefinedTensorImpl10_singletonE");
  if (missing != nullptr) return fmt::format("it lacks the symbol {}", missing);
  if (!finds_shape(found)) return "its tensors are laid out in a way that is not known";
  libtorch = found;
  return {};
}

}  // namespace kernlight::torch
