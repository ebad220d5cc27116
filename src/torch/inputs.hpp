// An operator's inputs as the name that format/inputs.hpp describes.
#pragma once

#include "record/clock.hpp"
#include "torch/abi.hpp"

namespace kernlight::torch {

// It reads only fields that every kind of tensor has, and calls nothing that could throw or run Python. Once there are
// too many different texts, a new one gets 0, and `on_full` is called.
record::u32 name_of_inputs(std::span<const abi::value> inputs, bool with_values, void (*on_full)());

}  // namespace kernlight::torch
