#include "cuda/hidden_work.hpp"

#include <fmt/format.h>

#include "code/cubin.hpp"
#include "record/names.hpp"

namespace kernlight::cuda {
namespace {

constexpr std::string_view graph_launch = "cudaGraphLaunch", kernel_launch = "LaunchDevice";

bool launches_work(std::string_view function) {
  return function == graph_launch || ((function.starts_with("__cuda") || function.starts_with("cuda")) &&
                                      function.find(kernel_launch) != std::string_view::npos);
}

void tell(record::collector& to, record::audience_id audience, const std::string& text) {
  for (record::sink* file : to.files_of(audience)) file->note(text, format::note::gap);
}

}  // namespace

void device_launchers::examine(std::uint32_t module, std::string_view cubin) try {
  {
    const sync::guard lock(mutex_);
    if (examined_.size() >= 1U << 16) examined_.clear();
    if (!examined_.insert(module).second) return;
  }
  for (const std::string_view symbol : code::cubin(cubin).callers_of(launches_work)) {
    const sync::guard lock(mutex_);
    symbols_.emplace(symbol);
    any_ = true;
  }
} catch (const code::bad_cubin&) {
  return;  // what is not a cubin launches nothing
}

void device_launchers::forget_modules() {
  const sync::guard lock(mutex_);
  examined_.clear();
}

void device_launchers::kernel_ran(record::u64 name, std::uint32_t correlation, record::collector& to) {
  if (!any_.load(std::memory_order_relaxed)) return;
  const std::string& symbol = record::names[static_cast<record::u32>(name)].text;
  {
    const sync::guard lock(mutex_);
    if (!symbols_.contains(symbol)) return;
  }
  const record::indexed_launch* launch = to.launch_of(correlation);
  tell(to, launch != nullptr ? launch->audience : record::current_audience.load(),
       fmt::format("the kernel {} can launch kernels or graphs from the GPU, and CUPTI records none of those. Their "
                   "counts and times are missing. To see them, launch them from the host.",
                   symbol));
}

void early_loops::graph_instantiated(std::uint32_t graph) {
  for (std::uint32_t first = first_traced_; graph < first && !first_traced_.compare_exchange_weak(first, graph);) {
  }
}

void early_loops::node_ran(std::uint32_t graph, record::u64 node, std::uint32_t stream, std::uint32_t correlation,
                           record::collector& to) {
  if (graph >= first_traced_.load(std::memory_order_relaxed)) return;
  // The rounds of a loop that is traced have no correlation id.
  const record::indexed_launch* launch = correlation == 0 ? nullptr : to.launch_of(correlation);
  if (launch == nullptr) return;
  const sync::guard lock(mutex_);
  early_graph& known = graphs_[graph];
  if (known.first_seen == 0) known.first_seen = record::now_ns();
  known.stream_of_node.try_emplace(record::low(node), stream);
  known.untold.insert(launch->audience);
}

bool early_loops::has_body(const early_graph& graph, stream_notes& streams) {
  const std::uint32_t last_stream = graph.stream_of_node.rbegin()->second;
  std::uint32_t recorded_before = 0;
  for (const auto& [node, stream] : graph.stream_of_node) {
    if (stream == last_stream) return node > recorded_before && !streams.graph_was_launched_in(stream);
    ++recorded_before;
  }
  return false;
}

void early_loops::judge(stream_notes& streams, bool all_have_come, record::collector& to) {
  constexpr record::u64 patience_ns = 2'000'000'000;
  std::vector<early_graph> due;
  {
    const sync::guard lock(mutex_);
    for (auto& [id, graph] : graphs_) {
      if (graph.untold.empty() || (!all_have_come && record::now_ns() - graph.first_seen < patience_ns)) continue;
      due.push_back({graph.stream_of_node, std::exchange(graph.untold, {})});
      graph.first_seen = 0;
    }
  }
  for (const early_graph& graph : due) {
    if (!has_body(graph, streams)) continue;
    for (const record::audience_id audience : graph.untold) {
      tell(to, audience,
           "a graph that was instantiated while nothing was traced appears to have a conditional node. If that is a "
           "loop, CUPTI records one round of each replay, and the others are missing. Trace its instantiation too, as "
           "`kernlight run` does without a budget or a window.");
    }
  }
}

void early_loops::clear() {
  const sync::guard lock(mutex_);
  first_traced_ = none;
  graphs_.clear();
}

}  // namespace kernlight::cuda
