#include "cuda/graph_scopes.hpp"

#include <algorithm>
#include <utility>

#include "record/names.hpp"

namespace kernlight::cuda {

using record::captured_at;
using record::names;
using record::u64;

constexpr std::size_t nodes_per_generation = 1U << 18;

void graph_scopes::graph_created(CUgraph graph, record::position where) {
  const sync::guard lock(mutex_);
  graphs_[graph] = where;
}

void graph_scopes::graph_destroyed(CUgraph graph) {
  const sync::guard lock(mutex_);
  graphs_.erase(graph);
}

void graph_scopes::node_created(CUgraph graph, u64 node, record::position where, record::call_pointer call,
                                record::u32 correlation) {
  const sync::guard lock(mutex_);
  const auto found = graphs_.find(graph);
  const record::position began = found == graphs_.end() ? record::position{} : found->second;
  store(node,
        {{names.common_ancestor(began.path, where.path), names.common_ancestor(began.python_path, where.python_path)},
         where,
         true,
         std::move(call),
         correlation});
}

void graph_scopes::node_cloned(u64 node, u64 original) {
  const sync::guard lock(mutex_);
  store(node, find_locked(original));
}

void graph_scopes::node_updated(u64 node, u64 source, record::u32 correlation) {
  const sync::guard lock(mutex_);
  captured_at was = find_locked(node);
  const captured_at is = find_locked(source);
  const auto parts = [](const captured_at& of) {
    return std::tie(of.known, of.base.path, of.base.python_path, of.path.path, of.path.python_path, of.path.site,
                    of.path.inputs, of.call);
  };
  if (parts(was) == parts(is)) return;
  const u64 now = record::now_ns();
  former_[node].push_back({correlation, std::move(was)});
  updates_.push_back({node, now});
  store(node, is);
  forget_old_updates(now);
}

void graph_scopes::forget_old_updates(u64 now) {
  constexpr u64 kept_ns = 60'000'000'000;
  for (; !updates_.empty() && (updates_.size() > nodes_per_generation || now - updates_.front().time > kept_ns);
       updates_.pop_front()) {
    const auto found = former_.find(updates_.front().node);
    found->second.erase(found->second.begin());
    if (found->second.empty()) former_.erase(found);
  }
}

captured_at graph_scopes::find(u64 node, record::u32 correlation) {
  const sync::guard lock(mutex_);
  if (!updates_.empty()) forget_old_updates(record::now_ns());
  if (const auto found = former_.find(node); found != former_.end() && correlation != 0) {
    const auto then = std::partition_point(found->second.begin(), found->second.end(), [&](const former& each) {
      return static_cast<std::int32_t>(correlation - each.until) > 0;  // the ids wrap
    });
    if (then != found->second.end()) return then->where;
  }
  return find_locked(node);
}

void graph_scopes::forget_all_but_nodes() {
  const sync::guard lock(mutex_);
  graphs_ = {};
  former_ = {};
  updates_ = {};
}

void graph_scopes::clear() {
  forget_all_but_nodes();
  const sync::guard lock(mutex_);
  recent_ = older_ = {};
}

captured_at graph_scopes::find_locked(u64 node) {
  if (const auto found = recent_.find(node); found != recent_.end()) return found->second;
  const auto found = older_.find(node);
  if (found == older_.end()) return {};
  captured_at where = found->second;
  store(node, where);
  return where;
}

void graph_scopes::store(u64 node, const captured_at& where) {
  older_.erase(node);
  if (!where.known) {
    recent_.erase(node);
    return;
  }
  if (recent_.size() >= nodes_per_generation) older_ = std::exchange(recent_, {});
  recent_[node] = where;
}

}  // namespace kernlight::cuda
