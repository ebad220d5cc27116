// The measurements of `kernlight.metrics` and of integrations, by source and name.
#pragma once

#include "stats/statistics.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

struct metrics {
  static constexpr auto name = "metrics";

  struct source {
    std::string metadata;  // JSON, if the file is honest
    std::map<std::string, stats::statistics> by_name;

    void fields(auto& visit) { visit(metadata, by_name); }
  };

  void read(const format::measurement& measured, stream::context& in);
  void merge(metrics& part, const stream::placement& at);
  void fields(auto& visit) { visit(sources); }
  // One passes the filter if its own name or its source's does.
  void describe(const question& asked, report::section& into) const;

  std::map<std::string, source> sources;
};

}  // namespace kernlight::topics
