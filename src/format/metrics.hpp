// The metrics of scopes and launches, and how they add up.
#pragma once

#include <map>

#include "format/value.hpp"

namespace kernlight::format {

// Integers stay exact until their sum leaves 64 bits.
using metric_value = std::variant<std::int64_t, double, std::string>;
using metric_map = std::map<std::string, metric_value, std::less<>>;

double as_real(const metric_value& number);
// True for a metric that is never summed into parents.
bool is_exclusive(std::string_view name);
// False for text, and for a name that ends in "(pty)". Of those, the last value wins.
bool is_summed(std::string_view name, const metric_value& value);

void add_metric(metric_map& sums, std::string_view name, const metric_value& value);
void add_metrics(metric_map& sums, const metric_map& more);
// A launch's flops and bytes.
void add_metrics(metric_map& sums, const value& of_launch);

// Such as "flops=2e+09, tokens=512".
std::string describe_metrics(const metric_map& metrics);

}  // namespace kernlight::format
