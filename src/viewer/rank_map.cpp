// Ranks by steps. A rank's step belongs to the column of the first rank's step in which its middle lies.
#include "viewer/drawings.hpp"

namespace kernlight::viewer {

void write_rank_map(text::json_writer& json, const topics::summary& all) {
  constexpr std::size_t most_cells = 200'000, most_columns = 200;
  const std::vector<topics::rank_budget>& budgets = all.of<topics::steps>().by_file;
  const topics::ranks& ranks = all.of<topics::ranks>();
  const auto end_of = [&](std::size_t file, const topics::step_cost& step) {
    const format::process& process = all.files[file].process;
    return static_cast<double>(
        static_cast<std::int64_t>(step.end - process.unix_start + process.start + ranks.offsets[file]));
  };
  std::vector<const topics::rank_row*> rows;
  for (const topics::rank_row& row : ranks.rows) {
    if (!budgets[row.file].latest.empty()) rows.push_back(&row);
  }
  if (rows.size() < 2) return;
  std::ranges::stable_sort(rows, {}, [&](const auto* row) { return all.files[row->file].process.rank_plus_one; });

  const std::vector<topics::step_cost>& steps = budgets[rows[0]->file].latest;
  const std::size_t room = std::clamp<std::size_t>(most_cells / rows.size(), 1, most_columns),
                    each = (steps.size() + room - 1) / room;
  std::vector<double> edges = {end_of(rows[0]->file, steps[0]) - steps[0].total_ns};
  for (std::size_t at = 0; at < steps.size(); at += each)
    edges.push_back(end_of(rows[0]->file, steps[std::min(at + each, steps.size()) - 1]));
  std::ranges::sort(edges);
  json.member("in_a_column", each), json.list("edges", edges);
  json.array("rows", [&] {
    for (const topics::rank_row* row : rows) {
      std::vector<std::array<double, 3>> sums(edges.size() - 1);
      for (const topics::step_cost& step : budgets[row->file].latest) {
        const auto next = std::ranges::upper_bound(edges, end_of(row->file, step) - step.total_ns / 2);
        if (next == edges.begin() || next == edges.end()) continue;
        auto& [count, total, waiting] = sums[static_cast<std::size_t>(next - edges.begin()) - 1];
        ++count, total += step.total_ns, waiting += step[topics::part::communication];
      }
      json.object([&] {
        json.member("file", row->file), json.member("label", all.files[row->file].label()),
            json.member("straggles", row->straggles);
        // For each column, the microseconds of a mean step and of its communication that nothing overlaps.
        json.array("cells", [&] {
          for (const auto& [count, total, waiting] : sums) {
            for (const double ns : {total, waiting}) json.value(std::round(ns / std::max(count, 1.0) / 1000));
          }
        });
      });
    }
  });
}

}  // namespace kernlight::viewer
