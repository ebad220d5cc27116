#include "format/metrics.hpp"

#include <fmt/format.h>

#include "format/records.hpp"

namespace kernlight::format {

double as_real(const metric_value& number) {
  const auto* integer = std::get_if<std::int64_t>(&number);
  return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(number);
}

bool is_exclusive(std::string_view name) { return name.ends_with("(exc)") || name == cpu_time_metric; }

bool is_summed(std::string_view name, const metric_value& value) {
  return !name.ends_with("(pty)") && !std::holds_alternative<std::string>(value);
}

void add_metric(metric_map& sums, std::string_view name, const metric_value& value) {
  const auto found = sums.find(name);
  if (found == sums.end()) {
    sums.emplace(name, value);
    return;
  }
  metric_value& held = found->second;
  const auto* a = std::get_if<std::int64_t>(&held);
  const auto* b = std::get_if<std::int64_t>(&value);
  if (std::int64_t sum = 0; !is_summed(name, value) || !is_summed(name, held)) {
    held = value;
  } else if (a != nullptr && b != nullptr && !__builtin_add_overflow(*a, *b, &sum)) {
    held = sum;
  } else {
    held = as_real(held) + as_real(value);
  }
}

void add_metrics(metric_map& sums, const metric_map& more) {
  for (const auto& [name, each] : more) add_metric(sums, name, each);
}

void add_metrics(metric_map& sums, const value& of_launch) {
  for (const auto& [name, number] : of_launch.members()) {
    if (const auto* whole = std::get_if<std::int64_t>(&number.held())) {
      add_metric(sums, name, *whole);
    } else if (const auto real = number.number()) {
      add_metric(sums, name, *real);
    }
  }
}

std::string describe_metrics(const metric_map& metrics) {
  std::string text;
  for (const auto& [name, each] : metrics) {
    text.append(text.empty() ? "" : ", ").append(name);
    text += std::visit([](const auto& held) { return fmt::format("={}", held); }, each);
  }
  return text;
}

}  // namespace kernlight::format
