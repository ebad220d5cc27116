#include <fmt/ranges.h>

#include "cli/report.hpp"

namespace kernlight::cli {
namespace {

using analysis::u64;
using text::for_csv;

std::string cell(std::optional<u64> number) { return number ? std::to_string(*number) : ""; }

void print_work(std::FILE* out, std::string_view kind, std::string_view name, u64 count,
                const analysis::distribution& times, std::optional<u64> bytes) {
  fmt::print(out, "{},{},{},{},{},{},{},{},{},,,\n", kind, for_csv(name), count, cell(times.total()), cell(times.min()),
             cell(times.max()), cell(times.percentile(50)), cell(times.percentile(99)), cell(bytes));
}

}  // namespace

void write_csv_report(std::FILE* out, const analysis::summary& summary, const analysis::selection& choice) {
  fmt::print(out, "kind,name,count,total_ns,min_ns,max_ns,p50_ns,p99_ns,bytes,host_ns,gpu_ns,metrics\n");
  for (const auto* row : select_kernels(summary, choice).rows) {
    print_work(out, "kernel", row->name, row->count(), row->durations, std::nullopt);
  }
  for (const auto& [name, row] : summary.transfers) {
    if (choice.matches(name)) print_work(out, "transfer", name, row.durations.count(), row.durations, row.bytes);
  }
  for (const std::size_t at : select_scopes(summary.scopes, choice, false).rows) {
    const analysis::scope_node& node = summary.scopes[at];
    fmt::print(out, "scope,{},{},,,,,,,{},{},{}\n", for_csv(fmt::format("{}", fmt::join(summary.scopes.path(at), "/"))),
               node.count, node.has_host_time ? cell(node.host_ns) : "", node.gpu_ns,
               for_csv(describe_metrics(node.metrics)));
  }
  for (const analysis::file_row& file : summary.files) {
    for (const std::string& warning : file.warnings) {
      fmt::print(out, "warning,{},,,,,,,,,,\n", for_csv(file.path + ": " + warning));
    }
  }
}

}  // namespace kernlight::cli
