// Where the cycles went inside kernels with probes. It reads their tracks from the files again.
#pragma once

#include "topics/probes/probe_summary.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

class probes {
 public:
  static constexpr auto name = "probes";

  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

 private:
  const std::vector<probe_summary>& summaries(const question& asked) const;

  mutable std::map<std::string, std::vector<probe_summary>> by_kernel_;  // that was asked for
};

}  // namespace kernlight::topics
