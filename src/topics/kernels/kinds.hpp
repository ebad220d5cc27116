// What a kernel's demangled name says of it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace kernlight::topics {

// Without its return type, namespaces and parameters. A kernel that only runs what its template is given, as most of
// PyTorch's and CUTLASS's do, keeps that one argument.
std::string short_name(std::string_view kernel);
// Short names, with what tells apart those that are equal. It leaves out kernels that are still alike.
std::map<std::string_view, std::string> labels_of(const std::vector<std::string_view>& kernels);

// "communication", "attention", "convolution", "matmul", "optimizer", "normalization", "reduction", "indexing",
// "layout", "elementwise" or "other".
std::string_view class_of(std::string_view kernel);

}  // namespace kernlight::topics
