// What PyTorch says of a collective that it hands to NCCL.
#pragma once

#include <optional>

#include "format/collective_records.hpp"
#include "torch/abi.hpp"

namespace kernlight::torch {

inline constexpr std::string_view collective_marker = "record_param_comms";

// From the inputs of a call of that name. Nothing if it only waits or sets up, or if its group has one rank.
std::optional<format::collective_call> describe_collective(std::span<const abi::value> inputs);

// Adds its size to the call's, and gives the call its dtype.
void add_tensor(format::collective_call& call, const void* tensor);

}  // namespace kernlight::torch
