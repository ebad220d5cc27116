// The libtorch that the program has loaded. kernlight neither links nor loads one.
#pragma once

#include <string>

#include "torch/abi.hpp"

namespace kernlight::torch {

struct library {
  std::uint64_t (*add_callback)(abi::callback) = nullptr;
  void (*remove_callback)(std::uint64_t handle) = nullptr;
  const char* (*name_of)(const abi::call*) = nullptr;
  bool (*is_tensor_list)(const abi::value*) = nullptr;
  const void* undefined_tensor = nullptr;
  std::size_t shape_at = 0;  // within a tensor

  [[nodiscard]] const abi::tensor_shape& shape_of(const void* tensor) const {
    return *reinterpret_cast<const abi::tensor_shape*>(static_cast<const char*>(tensor) + shape_at);
  }
};

// Complete before any callback is added.
inline library libtorch;

// Fills `libtorch`, or says why this build cannot be followed.
std::string find_library(std::string_view version, bool is_release_build);

}  // namespace kernlight::torch
