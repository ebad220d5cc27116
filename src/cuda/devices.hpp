#pragma once

#include <string>
#include <vector>

#include "format/records.hpp"

namespace kernlight::cuda {

struct device_description {
  format::device numbers;
  std::string name;
};

// Empty until the program has started CUDA.
std::vector<device_description> describe_devices();

}  // namespace kernlight::cuda
