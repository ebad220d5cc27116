// What to fix first. Each topic finds its own.
#pragma once

#include "code/origin.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

struct finding {
  std::string_view rule;
  u64 stake_ns = 0;  // an estimate of what a fix can save
  std::string evidence, next_step;
  std::string kernel;
  std::size_t scope = 0;
  std::optional<code::source_line> line;
  u64 stake_bytes = 0;  // one about memory comes first, however little time is at stake
};

class finding_list {
 public:
  // It passes over one with less at stake.
  void add(finding found);

  u64 least_stake_ns = 0;
  std::vector<finding> all;
};

struct findings {
  static constexpr auto name = "findings";

  // With a filter or a kernel, those about a kernel or scope that passes it.
  static void describe(const question& asked, report::section& into);
};

}  // namespace kernlight::topics
