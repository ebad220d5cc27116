// What a site says of the collective that is called there.
#pragma once

#include "stream/sites.hpp"

namespace kernlight::topics {

inline constexpr std::string_view of_fsdp = "FSDP's ", of_zero = "ZeroRedundancyOptimizer's ",
                                  of_gradients = " of gradients";

// Such as "all_reduce", "all_reduce of gradients" or "FSDP's all_gather". Empty if no operator of PyTorch's says it.
inline std::string describe_collective_at(const stream::site& at) {
  const stream::site* call = &at;
  while (call != nullptr && !call->communicates()) call = call->parent;
  if (call == nullptr) return {};
  std::string word(name_of(format::collective_named(call->text)));
  const std::string_view range = call->range != nullptr ? call->range->text : std::string_view();
  if (range.starts_with("FSDP::") || range.starts_with("FullyShardedDataParallel._")) return word.insert(0, of_fsdp);
  if (range.find("#ZeroRedundancyOptimizer") != std::string_view::npos) return word.insert(0, of_zero);
  if (call->backward != nullptr && call->backward->text.ends_with("AccumulateGrad")) word += of_gradients;
  return word;
}

}  // namespace kernlight::topics
