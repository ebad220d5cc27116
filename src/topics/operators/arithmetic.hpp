// The flops of one call of a matmul, a convolution or attention, from its inputs.
#pragma once

#include "topics/operators/tensors.hpp"

namespace kernlight::topics {

// `batch` times [m, k] by [k, n].
struct product {
  format::u64 batch = 1, m = 1, k = 1, n = 1;

  // Of both factors and the result.
  [[nodiscard]] double elements() const;
};

struct arithmetic {
  double flops = 0;  // 0: it is none of those, or its shapes are not known
  unsigned bits = 0;
  std::optional<product> matmul;
};

// Of the operators that call one another for one such call, only one has flops.
arithmetic arithmetic_of(std::string_view op, std::string_view inputs);
// Of the inputs and the result of one call, where the shapes give those. Otherwise 0.
double least_bytes_of(std::string_view op, std::string_view inputs);

}  // namespace kernlight::topics
