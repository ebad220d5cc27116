// Why memory ran out or grows, and what to do about it.
#pragma once

#include "topics/memory/memory.hpp"

namespace kernlight::topics {

struct memory_verdict {
  std::string_view cause;  // growth, another_process, fragmentation, size or unknown
  std::string evidence, remedy;
  std::optional<code::source_line> line;  // to change
};

memory_verdict judge(const memory_failure& failure);
memory_verdict judge(const memory_growth& growth);

// Otherwise no run would come to feel it, or it may be by design, as a cache of keys and values is.
bool is_harmful(const memory_growth& growth);

// Such as "aten::mm at train.py:48 asks for 2.00 GB in step 3".
std::string describe_request(const memory_failure& failure);

inline constexpr std::string_view use_expandable_segments =
    "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad the inputs to a few lengths";

}  // namespace kernlight::topics
