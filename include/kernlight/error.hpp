#pragma once

#include <kernlight/export.hpp>
#include <stdexcept>
#include <string>

namespace kernlight {

/// A recording's file cannot be created. Wrong calls throw std::invalid_argument.
class KERNLIGHT_API file_error : public std::runtime_error {
 public:
  file_error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  /// The `errno` value.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

}  // namespace kernlight
