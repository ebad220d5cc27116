#pragma once

#include "cuda/functions.hpp"
#include "cuda/graph_scopes.hpp"
#include "cuda/hidden_work.hpp"
#include "cuda/streams.hpp"

namespace kernlight::cuda {

// What callbacks learn on the program's threads, and the decoding of CUPTI's records needs later.
struct callback_notes {
  graph_scopes graphs;
  function_notes functions;
  stream_notes streams;
  device_launchers launchers;
  early_loops loops;

  // All that goes by CUPTI's ids. Those of a graph's nodes are the driver's, and outlast CUPTI.
  void forget_ids(bool keeps_graphs) {
    keeps_graphs ? graphs.forget_all_but_nodes() : graphs.clear();
    streams.clear();
    launchers.forget_modules();
    loops.clear();
  }
};

}  // namespace kernlight::cuda
