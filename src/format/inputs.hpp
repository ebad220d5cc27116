// The inputs of an operator, as the text of a name.
//
//   inputs = input, separated by ";"
//   input  = tensor | "(" tensors, separated by " " ")" | "=" value | nothing
//   tensor = dtype "[" sizes, separated by "," "]", or the dtype alone if its sizes cannot be asked for
//   value  = an integer, 0 or 1 for a flag, or "[" integers, separated by "," "]"
//
// A dtype is PyTorch's name without "torch.", so a linear layer has "bfloat16[8,16];bfloat16[4,16];".
#pragma once

#include <cstddef>
#include <string_view>

namespace kernlight::format {

// A longer list of tensors is written as nothing, as torch.profiler does.
inline constexpr std::size_t most_listed_tensors = 30;

// Only these operators keep their values, on which their flops depend. Those of others differ from call to call.
constexpr bool keeps_values(std::string_view op) {
  return op.find("convolution") != std::string_view::npos || op.find("attention") != std::string_view::npos;
}

}  // namespace kernlight::format
