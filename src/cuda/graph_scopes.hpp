#pragma once

#include <cuda.h>

#include <deque>
#include <unordered_map>

#include "record/collector.hpp"
#include "sync/mutex.hpp"

namespace kernlight::cuda {

// Remembers the scopes and calls with which a graph's nodes were captured. A replay has no callback for each node, only
// records with node ids. Nodes that have long been unused are forgotten, and their work then falls under the replay's
// scope.
class graph_scopes {
 public:
  void graph_created(CUgraph graph, record::position where);
  void graph_destroyed(CUgraph graph);
  void node_created(CUgraph graph, record::u64 node, record::position where, record::call_pointer call,
                    record::u32 correlation);
  void node_cloned(record::u64 node, record::u64 original);
  // From the call `correlation` on, an instance's `node` does what `source` was captured to do.
  void node_updated(record::u64 node, record::u64 source, record::u32 correlation);
  // For the replay that has that id.
  record::captured_at find(record::u64 node, record::u32 correlation);
  void forget_all_but_nodes();
  void clear();

 private:
  record::captured_at find_locked(record::u64 node) REQUIRES(mutex_);
  void store(record::u64 node, const record::captured_at& where) REQUIRES(mutex_);

  void forget_old_updates(record::u64 now) REQUIRES(mutex_);

  // What a node was before an update. Records of earlier replays may still be on their way.
  struct former {
    record::u32 until;
    record::captured_at where;
  };
  struct update {
    record::u64 node, time;
  };

  sync::mutex mutex_;
  std::unordered_map<record::u64, std::vector<former>> former_ GUARDED_BY(mutex_);
  std::deque<update> updates_ GUARDED_BY(mutex_);
  std::unordered_map<CUgraph, record::position> graphs_ GUARDED_BY(mutex_);
  std::unordered_map<record::u64, record::captured_at> recent_ GUARDED_BY(mutex_), older_ GUARDED_BY(mutex_);
};

}  // namespace kernlight::cuda
