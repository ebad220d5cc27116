#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::array<std::string_view, 3> alignment_names = {"wall clock", "same host", "collectives"};

std::string describe_alignment(const std::vector<rank_row>& rows, const std::vector<clock_shift>& clocks) {
  std::array<u64, alignment_names.size()> counts{}, worst{};
  for (const rank_row& row : rows) {
    const clock_shift& clock = clocks[row.file];
    ++counts.at(clock.by);
    worst.at(clock.by) = std::max(worst.at(clock.by), clock.uncertainty_ns.value_or(0));
  }
  std::vector<std::string> parts;
  if (counts[clock_shift::same_host] > 0)
    parts.push_back(fmt::format("{} on one host, within {}", counts[1], text::duration(worst[1])));
  if (counts[clock_shift::collectives] > 0)
    parts.push_back(fmt::format("{} by their collectives, within {}", counts[2], text::duration(worst[2])));
  if (counts[clock_shift::wall_clock] > 0)
    parts.push_back(fmt::format("{} by wall clocks alone, which often differ by milliseconds", counts[0]));
  return fmt::format("  Timelines are aligned: {}.", fmt::join(parts, "; "));
}

value data_of_delay(const delay& it) {
  const auto line = it.cause ? it.cause->source() : std::nullopt;
  return value::map{{"late_ns", it.late_ns},
                    {"share", it.share},
                    {"of", it.are_steps ? "steps" : "collectives"},
                    {"compared", it.rounds},
                    {"ranks", it.ranks_late},
                    {"cause", it.cause ? name_of(it.cause->kind) : value()},
                    {"cause_ns", it.cause ? it.cause_ns : value()},
                    {"file", line ? line->file : value()},
                    {"line", line ? line->line : value()}};
}

void fill_spread(const summary& all, const kernel_row* row, report::row& out) {
  const stream::file_facts& slowest = all.files[row->slowest_file];
  add_times(out.add("name", row->name).add("ranks", row->in_files.count()), row->in_files);
  out.add("slowest_rank", slowest.process.rank());
  out.show("name", text::for_terminal(row->name, 60)).show("remark", fmt::format("  (most in {})", slowest.label()));
}

}  // namespace

void ranks::describe(const question& asked, report::section& into) const {
  const summary& all = asked.all;
  if (rows.empty() && all.missing_ranks.empty()) return;
  value::list stragglers;
  for (const rank_row& row : rows) {
    if (!row.straggles.empty()) stragglers.emplace_back(all.files[row.file].process.rank());
  }
  into.is_object = true;
  into.add("missing", format::list_of(all.missing_ranks));
  into.add("stragglers", stragglers);
  into.add("moving_lateness", late.moving ? data_of_delay(*late.moving) : value());

  std::vector<rank_row> chosen = rows;
  std::stable_sort(chosen.begin(), chosen.end(), [&](const rank_row& a, const rank_row& b) {
    return asked.is_brief &&
           std::pair(!a.straggles.empty(), a.compute_ns) > std::pair(!b.straggles.empty(), b.compute_ns);
  });
  const std::size_t beyond = asked.is_brief ? keep_first(chosen, asked.most(usual_rows)) : 0;
  const auto fill = [this, &all](const rank_row& row, report::row& out) {
    const stream::file_facts& file = all.files[row.file];
    const clock_shift& clock = clocks_[row.file];
    out.add("rank", file.process.rank()).add("path", file.path).add("compute_ns", row.compute_ns);
    out.add("communication_ns", row.communication_ns).add("overlapped_ns", row.overlapped_ns);
    out.add("straggles", unless_empty(row.straggles)).add("aligned_by", alignment_names.at(clock.by));
    const auto found = late.stragglers.find(row.file);
    out.add("lateness", found != late.stragglers.end() ? data_of_delay(found->second) : value());
    out.add("clock_shift_ns", clock.shift_ns).add("clock_uncertainty_ns", clock.uncertainty_ns);
    out.show("share", stats::share(row.overlapped_ns, row.communication_ns));
    out.show("process", file.label() + (row.straggles.empty() ? "" : "  STRAGGLER: " + row.straggles));
  };
  into.add({"processes", "", "Ranks, the slowest first",
            "compute=compute_ns|communication=communication_ns|overlapped=share|process", report::rows_of(chosen, fill),
            beyond});

  std::vector<const kernel_row*> spread = all.of<kernels>().select(asked);
  std::erase_if(spread, [&](const kernel_row* row) { return asked.is_brief && row->in_files.count() == 0; });
  report::block table{.key = "kernels", .rows = report::rows_of(spread, std::bind_front(fill_spread, std::cref(all)))};
  if (late.moving) {
    into.say(fmt::format("  Lateness moves among {} ranks. The last arrives {}.", late.moving->ranks_late,
                         late.moving->describe()));
  }
  if (rows.size() > 1) {
    into.say(describe_alignment(rows, clocks_));
    table.title = "Each kernel's total across ranks";
    table.columns = "ranks|least=min_ns|median=p50_ns|most=max_ns|kernel=name";
  }
  into.add(table);
}

}  // namespace kernlight::topics
