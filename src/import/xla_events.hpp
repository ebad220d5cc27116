// What XLA's profiler, which JAX and TensorFlow use, says of an event.
#pragma once

#include "import/foreign_trace.hpp"

namespace kernlight::importers {

struct xla_arguments {
  // False, with nothing read, if the key is not one of these.
  bool read(std::string_view key, json::reader& json);
  [[nodiscard]] u64 hash() const;
  // From `details`, into a shape that has the rest.
  void describe(foreign_trace::shape& shape) const;

  bool is_set = false, is_step = false;
  bool names_device = false;                   // only the host's calls do
  std::optional<format::operation> operation;  // that `details` are of
  std::string details, module, op;
};

// Of a process such as "/device:GPU:3".
std::optional<u64> device_named(std::string_view process);
// From any tool's word for it.
format::memory memory_named(std::string_view name);
// The site of an operation, below the scopes of a name such as "jit(step)/transpose(jvp(dense))/dot_general".
u64 site_of_xla(const xla_arguments& given, std::string_view name, builder& out);

}  // namespace kernlight::importers
