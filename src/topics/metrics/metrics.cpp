#include <bit>

#include "json/reader.hpp"
#include "topics/metrics/metrics.hpp"

namespace kernlight::topics {

void metrics::read(const format::measurement& measured, stream::context& in) {
  source& its = sources[in.names[measured.source].text];
  its.by_name[in.names[measured.name].text].add(std::bit_cast<double>(measured.value));
  const std::string_view metadata = in.names.text_of(measured.metadata, measured.text);
  if (!metadata.empty() && its.metadata != metadata) its.metadata = metadata;
}

void metrics::merge(metrics& part, const stream::placement& /*at*/) {
  for (const auto& [origin, its] : part.sources) {
    source& sum = sources[origin];
    if (!its.metadata.empty()) sum.metadata = its.metadata;
    for (const auto& [metric, values] : its.by_name) sum.by_name[metric].merge(values);
  }
}

void metrics::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  std::vector<std::pair<std::string_view, std::string_view>> chosen;
  for (const auto& [origin, its] : sources) {
    for (const auto& [metric, values] : its.by_name) {
      if (asked.matches(origin) || asked.matches(metric)) chosen.emplace_back(origin, metric);
    }
  }
  const auto fill = [this](const auto& key, report::row& out) {
    const source& its = sources.at(std::string(key.first));
    const stats::statistics& values = its.by_name.at(std::string(key.second));
    out.add("source", key.first).add("name", key.second).add("count", values.count());
    out.add("not_finite", values.not_finite());
    const auto add = [&](const char* label, std::optional<double> real) {
      out.add(label, report::number(real)).show(label, real);
    };
    add("mean", values.mean()), add("std", values.deviation()), add("min", values.min()), add("max", values.max());
    add("p50", values.percentile(50)), add("p99", values.percentile(99));
    // Parsed and written again, because a file may hold anything there.
    out.add("metadata", json::parse(its.metadata).members()).show("details", its.metadata);
    const u64 skipped = values.not_finite();
    out.show("remark",
             fmt::format(" of {}{}", key.first, skipped == 0 ? "" : fmt::format("  (and {} not finite)", skipped)));
  };
  into.add({name, "metric", "Metrics", "count|mean|std|p50|p99|max|metric=name", report::rows_of(chosen, fill)});
}

}  // namespace kernlight::topics
