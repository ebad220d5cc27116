// One file's calls and GPU work, summed for each site and its inputs.
#pragma once

#include "topics/operators/arithmetic.hpp"
#include "topics/roofline/counted.hpp"

namespace kernlight::topics {

using format::u64;

struct operator_usage {
  u64 calls = 0;
  u64 runs = 0;  // the same, but that a graph's replays count in place of its capture
  u64 host_ns = 0, gpu_ns = 0, kernels = 0;
  // Less what the operators within it have. Within one that has flops, all is that one's own.
  u64 self_host_ns = 0, self_gpu_ns = 0;
  counted counters;  // of `gpu_ns`

  void operator+=(const operator_usage& more);
  void fields(auto& visit) { visit(calls, runs, host_ns, gpu_ns, kernels, self_host_ns, self_gpu_ns, counters); }
};

// What the name of a kernel says about the operator that launched it.
enum class kernel_trait : std::uint8_t { none, without_tensor_cores, unaligned, converts_layout, by_channel, count };

class operator_ledger {
 public:
  // Findings go by the second: the steady steps, or all of a file without those, less the trials of autotuners.
  enum period : std::uint8_t { whole, advised };

  struct cell {
    const stream::site* at = nullptr;
    u64 inputs = 0;
    std::array<operator_usage, 2> usage;
    std::array<u64, 2> launched_ns{};  // by itself, and not by anything within it
    std::array<counted, 2> launched;
    std::array<u64, static_cast<std::size_t>(kernel_trait::count)> advised_ns_with{};
    arithmetic work;  // of one run. After `finish`, only if no operator around it has some

    [[nodiscard]] u64 ns_with(kernel_trait trait) const { return advised_ns_with[static_cast<std::size_t>(trait)]; }
  };

  explicit operator_ledger(stream::context& in) : in_(in) {}

  void add(const format::operator_call& call);
  void add(const format::kernel& kernel);
  void add(const format::transfer& transfer);
  // Gives each what lies within it.
  const std::vector<cell>& finish();

 private:
  using u32 = std::uint32_t;

  // A call launches its first kernel once, so that one counts its runs. Those in graphs are the second of each pair.
  struct run_counter {
    std::array<u64, 2> first_kernel{};
    std::array<std::array<u64, 2>, 2> by_period{};
  };
  struct ended_call {
    u64 start;
    u32 cell;
  };
  struct share {
    u32 outer, inner;
    double part;
  };

  u32 cell_of(u64 site, u64 inputs);
  void add_work(const auto& work, u32 to, bool is_advised);
  kernel_trait trait_of(u64 kernel_name);
  std::vector<share> list_shares();
  void pass_up(const share& from);

  stream::context& in_;
  std::vector<cell> cells_;
  std::vector<run_counter> counters_;
  std::vector<u32> latest_of_site_;
  std::unordered_map<u64, u32> index_;
  std::unordered_map<u64, std::vector<ended_call>> awaiting_outer_;  // by thread
  std::unordered_map<u64, u64> nested_calls_;                        // by the outer cell and the inner
  std::vector<std::optional<kernel_trait>> traits_;
};

}  // namespace kernlight::topics
