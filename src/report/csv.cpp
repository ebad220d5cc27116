#include <fmt/ranges.h>

#include "report/renderers.hpp"

namespace kernlight::report {
namespace {

constexpr std::array<std::string_view, 20> csv_columns = {
    "kind",   "name",    "count",  "total_ns", "min_ns", "max_ns", "p50_ns", "p99_ns", "bytes", "host_ns",
    "gpu_ns", "metrics", "source", "mean",     "std",    "min",    "max",    "p50",    "p99",   "details"};

std::string field_of(const value& content) {
  if (content.is<std::string>()) return text::for_csv(content.text());
  if (const auto count = content.count()) return std::to_string(*count);
  return content.number() ? fmt::format("{}", content.number().value_or(0)) : "";
}

void print_fields(std::FILE* out, std::string_view kind, const row& cells) {
  std::array<std::string, csv_columns.size()> fields{std::string(kind)};
  for (const auto& [key, content] : cells.shown) {
    if (key == "kind") fields[0] = content.text();
  }
  for (std::size_t at = 1; at < fields.size(); ++at) fields[at] = field_of(cells[csv_columns[at]]);
  fmt::print(out, "{}\n", fmt::join(fields, ","));
}

}  // namespace

void write_csv(std::FILE* out, const document& whole) {
  fmt::print(out, "{}\n", fmt::join(csv_columns, ","));
  for (const section& each : whole.sections) {
    for (const block& table : each.blocks) {
      if (!table.kind.empty()) table.rows([&](const row& cells) { print_fields(out, table.kind, cells); });
    }
  }
  for (const text::notice& each : whole.notices)
    print_fields(out, each.kind, row().add("name", each.file).add("details", each.text));
}

}  // namespace kernlight::report
