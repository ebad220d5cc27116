// Finds elementwise kernels and reductions that follow one another in one module, where one kernel could do.
#pragma once

#include "topics/operators/advice.hpp"

namespace kernlight::topics {

class chain_meter {
 public:
  explicit chain_meter(stream::context& in) : in_(in) {}

  void add(const format::kernel& kernel);
  void finish(advice_list& out);

 private:
  struct chain {
    const stream::site *first = nullptr, *slowest = nullptr;
    u64 kernels = 0, ns = 0, slowest_ns = 0;
  };
  struct sum {
    u64 stake_ns = 0;
    chain longest;
  };

  bool can_be_fused(const format::kernel& kernel, const stream::site& at);
  void end_chain();

  stream::context& in_;
  chain open_;
  std::map<u64, sum> by_first_site_;
  std::vector<std::optional<bool>> is_simple_;  // by kernel
};

}  // namespace kernlight::topics
