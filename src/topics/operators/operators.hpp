// PyTorch's operators by their shapes, and its modules by their paths.
#pragma once

#include "stream/steps.hpp"
#include "topics/operators/advice.hpp"
#include "topics/operators/chains.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

struct operator_key {
  std::string name, inputs;
  format::name_role role = format::name_role::op;

  auto operator<=>(const operator_key&) const = default;
  void fields(auto& visit) { visit(name, inputs, role); }
};

// The second of each pair is of the steady steps, in the files that have those.
struct operator_row {
  std::pair<operator_usage, operator_usage> usage;
  std::pair<double, double> flops;
  u64 bits = 0;
  program_place heaviest;
  u64 heaviest_ns = 0;

  void operator+=(const operator_row& more);
  void fields(auto& visit) { visit(usage, flops, bits, heaviest, heaviest_ns); }
};

// With all that lies within it.
struct module_usage {
  u64 calls = 0, host_ns = 0, forward_gpu_ns = 0, backward_gpu_ns = 0;
  format::metric_map flops;  // as `rates_of` takes them
  counted counters;

  void operator+=(const module_usage& more);
  [[nodiscard]] u64 gpu_ns() const { return forward_gpu_ns + backward_gpu_ns; }
  void fields(auto& visit) { visit(calls, host_ns, forward_gpu_ns, backward_gpu_ns, flops, counters); }
};

using module_key = std::pair<std::string, std::string>;  // its path and its class
using module_rows = std::map<module_key, std::pair<module_usage, module_usage>>;

class operators {
 public:
  static constexpr auto name = "operators";

  void begin_file(const stream::step_plan& plan, stream::context& in);
  void read(const format::operator_call& call, stream::context& /*in*/) { reading_->ledger.add(call); }
  void read(const format::kernel& kernel, stream::context& /*in*/) {
    if (kernel.site != 0) reading_->ledger.add(kernel), reading_->chains.add(kernel);
  }
  void read(const format::transfer& transfer, stream::context& /*in*/) {
    if (transfer.site != 0) reading_->ledger.add(transfer);
  }
  void end_file(stream::context& in);
  void merge(operators& part, const stream::placement& at);
  void fields(auto& visit) { visit(rows, by_module, advised, has_gpu); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  std::map<operator_key, operator_row> rows;
  module_rows by_module;
  advice_list advised;
  bool has_gpu = false;

 private:
  struct meters {
    operator_ledger ledger;
    chain_meter chains;
  };

  std::unique_ptr<meters> reading_;
};

struct modules {
  static constexpr auto name = "modules";

  static void describe(const question& asked, report::section& into);
};

// The name of the metric for flops of that width.
inline std::string flops_metric(u64 bits) { return "flops" + std::to_string(bits == 0 ? 32 : bits); }

}  // namespace kernlight::topics
