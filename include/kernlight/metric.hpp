#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>
#include <variant>

namespace kernlight {

/// A value attached to a scope, such as `{"flops", 2e9}`. It borrows its strings for the call.
///
/// Numbers are summed. A name that ends in `(exc)` is not summed into parent scopes; for a name that
/// ends in `(pty)`, and for text, the last value wins.
struct metric {
  template <std::integral T>
  metric(std::string_view metric_name, T number) : name(metric_name) {
    if (std::in_range<std::int64_t>(+number)) {
      value = static_cast<std::int64_t>(number);
    } else {
      value = static_cast<double>(number);
    }
  }
  metric(std::string_view metric_name, double number) : name(metric_name), value(number) {}
  metric(std::string_view metric_name, std::string_view text) : name(metric_name), value(text) {}

  std::string_view name;
  std::variant<std::int64_t, double, std::string_view> value;
};

}  // namespace kernlight
