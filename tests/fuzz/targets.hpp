// The code that reads what others wrote, for libFuzzer and for seeded tests alike.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace kernlight::test {

struct target {
  std::string_view name;
  // False if the input was refused with an error. Any other exception is a fault.
  bool (*run)(std::string_view input);
  // From the project's own files.
  std::vector<std::string> (*seeds)();
};

extern const std::array<target, 7> targets;

}  // namespace kernlight::test
