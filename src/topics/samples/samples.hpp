// PC samples, by function and cubin.
#pragma once

#include "topics/question.hpp"
#include "topics/samples/stalls.hpp"

namespace kernlight::topics {

class samples {
 public:
  static constexpr auto name = "samples";

  void read(const format::stall& stall, stream::context& in);
  void end_file(stream::context& in);
  void merge(samples& part, const stream::placement& at);
  void fields(auto& visit) { visit(codes); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  // The one with most samples first.
  [[nodiscard]] std::vector<const sampled_codes::value_type*> select(const question& asked) const;

  sampled_codes codes;

 private:
  std::map<sampled_code*, std::map<u64, stall_counts>> launches_;  // by id
};

}  // namespace kernlight::topics
