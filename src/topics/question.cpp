#include "topics/summary.hpp"

namespace kernlight::topics {

bool question::matches(std::string_view name) const {
  if (!kernel.empty()) return name == kernel;
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  return filter.empty() || std::search(name.begin(), name.end(), filter.begin(), filter.end(), same) != name.end();
}

const char* question::steps_ranked() const {
  return !ranks_steady_steps() ? "" : all.has_budget() ? ", in the traced steps" : ", in all steady steps";
}

bool question::ranks_steady_steps() const {
  return is_brief && filter.empty() && kernel.empty() && all.steady_steps() > 0;
}

std::pair<u64, u64> weigh(const stats::distribution& times, u64 count, sort_key key) {
  const u64 total = times.total().value_or(0);
  switch (key) {
    case sort_key::total: return {total, count};
    case sort_key::count: return {count, total};
    case sort_key::mean: return {times.mean().value_or(0), total};
    case sort_key::max: return {times.max().value_or(0), total};
    default: return {};
  }
}

report::row& add_times(report::row& out, const stats::distribution& times) {
  out.add("total_ns", times.total()).add("min_ns", times.min()).add("max_ns", times.max());
  return out.add("p50_ns", times.percentile(50)).add("p99_ns", times.percentile(99));
}

report::row& show_times(report::row& out, const stats::distribution& times) {
  std::ranges::move(add_times(report::row().add("mean_ns", times.mean()), times).data, std::back_inserter(out.shown));
  return out;
}

}  // namespace kernlight::topics
