// The NVTX ranges of an Nsight Systems export. PyTorch's are operators too, and NCCL's are collectives.
#pragma once

#include "import/trace_collector.hpp"

namespace kernlight::importers {

class nvtx_ranges {
 public:
  using u32 = foreign_trace::u32;
  using time = foreign_trace::time;

  nvtx_ranges(trace_collector& into, builder& out) : into_(into), out_(out) {}

  // `payload` is JSON, if it was exported.
  void add(std::string_view text, std::string_view payload, foreign_trace::stretch when, u32 thread,
           trace_collector::source from);
  // After all calls and work. It gives each collective to the next of NCCL's kernels that its thread launches.
  void finish();

 private:
  struct nccl_call {
    time start;
    u32 thread;
    format::collective_kind kind;
    u64 communicator, bytes, peer_plus_one;
  };
  struct communicator {
    u64 ranks = 0, member_plus_one = 0;
    bool has_other_members_here = false;  // their calls cannot be told apart
  };

  void add_operator(std::string_view name, std::string_view counters, trace_collector::host_event event);
  void add_nccls(std::string_view name, const format::value& payload, time start, u32 thread);
  [[nodiscard]] std::map<std::pair<u32, time>, u64> list_nccl_launches() const;

  trace_collector& into_;
  builder& out_;
  torch_arguments torch_;
  std::unordered_map<u32, std::size_t> latest_node_;  // by thread: the place of the engine's span
  std::vector<nccl_call> calls_;
  std::map<std::pair<u32, u64>, communicator> communicators_;  // by process and id
  bool lacks_payloads_ = false;
};

}  // namespace kernlight::importers
