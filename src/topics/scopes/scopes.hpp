// Host time, GPU time and metrics, for each node of the tree of paths.
#pragma once

#include "topics/question.hpp"

namespace kernlight::topics {

struct scope_row {
  u64 count = 0, unfinished = 0, host_ns = 0;
  u64 self_gpu_ns = 0, self_kernels = 0;
  format::metric_map metrics;
  // With all descendants.
  u64 gpu_ns = 0, kernels = 0;
  format::metric_map inclusive_metrics;

  void operator+=(const scope_row& part);
  void fields(auto& visit) { visit(count, unfinished, host_ns, self_gpu_ns, self_kernels, metrics); }
};

struct scopes {
  static constexpr auto name = "scopes";

  void read(const format::scope& scope, stream::context& in);
  void read(const format::metric& metric, stream::context& in);
  void read(const format::kernel& kernel, stream::context& in) { add_work(in.node_of(kernel.path), in.own_ns, 1); }
  void read(const format::transfer& copy, stream::context& in) { add_work(in.node_of(copy.path), in.own_ns, 0); }
  void read(const format::kernel_total& total, stream::context& in) {
    add_work(in.node_of(total.path), total.duration, total.count);
  }
  void merge(scopes& part, const stream::placement& at) { rows.merge(part.rows, at.nodes); }
  void finish(const summary& all);
  void fields(auto& visit) { visit(rows); }
  void describe(const question& asked, report::section& into) const;

  [[nodiscard]] const scope_row& whole() const { return rows[0]; }
  // Nodes in the order of a walk through the tree. A scope passes the filter if any step of its path does.
  // Scopes rank by GPU time, then by host time; `mean` and `max` both rank by the time of one occurrence.
  std::vector<std::size_t> select(const question& asked, std::size_t most, bool with_ancestors = false,
                                  std::size_t* beyond_top = nullptr) const;

  stream::by_node<scope_row> rows;

 private:
  void add_work(std::size_t node, u64 ns, u64 count) { rows[node].self_gpu_ns += ns, rows[node].self_kernels += count; }
};

}  // namespace kernlight::topics
