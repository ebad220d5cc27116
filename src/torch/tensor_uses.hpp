// Tells the recording what a tensor's memory is for.
#pragma once

#include "record/memory_log.hpp"

namespace kernlight::torch {

// `tensor` is a c10::TensorImpl, and `module` the site of its owner or 0. False if it has no memory of its own on a
// GPU.
bool identify_tensor(const void* tensor, format::memory_use use, record::u32 module) noexcept;

}  // namespace kernlight::torch
