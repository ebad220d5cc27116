// The inputs of an operator, read from the text that format/inputs.hpp describes.
#pragma once

#include "format/records.hpp"
#include "format/value.hpp"

namespace kernlight::topics {

struct operand {
  std::string_view dtype;           // empty for what is no tensor
  std::vector<format::u64> sizes;   // of a tensor
  std::vector<format::u64> values;  // of an integer, a flag or a list of those
  std::vector<operand> members;     // of a list of tensors

  [[nodiscard]] double elements() const;
  // 0 unless it is a floating-point type or int8.
  [[nodiscard]] unsigned bits() const;
  // Counted from the last. 1 if it has too few.
  [[nodiscard]] format::u64 size_from_end(std::size_t at) const {
    return at < sizes.size() ? sizes[sizes.size() - 1 - at] : 1;
  }
  [[nodiscard]] bool is_set(std::size_t at = 0) const { return at < values.size() && values[at] != 0; }
};

// They refer to the text.
std::vector<operand> operands_of(std::string_view inputs);
std::string without_values(std::string_view inputs);

// One element for each input, as torch.profiler has them.
format::value shapes_of(const std::vector<operand>& inputs);
format::value dtypes_of(const std::vector<operand>& inputs);
// Such as "bfloat16[8, 16] [16, 4]".
std::string describe_tensors(const std::vector<operand>& inputs);

}  // namespace kernlight::topics
