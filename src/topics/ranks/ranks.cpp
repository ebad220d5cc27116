#include "stats/quantile.hpp"
#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

class usual_totals {
 public:
  explicit usual_totals(const std::vector<const rank_row*>& among) {
    std::vector<u64> computing, communicating;
    for (const rank_row* each : among)
      computing.push_back(each->compute_ns), communicating.push_back(each->communication_ns);
    compute_ = stats::quantile(computing, 50), spread_ = compute_ - stats::quantile(computing, 25);
    communication_ = stats::quantile(communicating, among.size() == 2 ? 100 : 50);
  }

  // Empty if the row's are like them.
  [[nodiscard]] std::string judge(const rank_row& row) const {
    if (row.compute_ns > compute_ + std::max(compute_ / 10, 5 * spread_)) {
      return fmt::format("it computes for {}, and the median rank for {}", text::duration(row.compute_ns),
                         text::duration(compute_));
    }
    if (row.communication_ns >= communication_ / 2 || communication_ <= compute_ / 10) return {};
    return fmt::format("it reaches collectives last: it spends {} in them, and the others {}",
                       text::duration(row.communication_ns), text::duration(communication_));
  }

 private:
  u64 compute_, spread_, communication_;
};

}  // namespace

void ranks::merge(ranks& part, const stream::placement& /*at*/) {
  part.work_.resize(1);
  work_.push_back(std::move(part.work_[0]));
}

void ranks::list_rows(const summary& all) {
  rows.resize(all.files.size(), {.cycles = 0});
  for (std::size_t at = 0; at < all.files.size(); ++at) {
    rank_row row{at};
    for (const auto& [id, usage] : all.of<devices>().by_file[at]) {
      row.communication_ns += usage.communication_ns;
      row.overlapped_ns += usage.overlapped_ns;
      row.compute_ns += usage.busy_ns - usage.communication_ns + usage.overlapped_ns;
    }
    if (const u64 host_ns = all.of<collectives>().by_file[at].host_ns; all.files[at].kernels == 0 && host_ns > 0) {
      const rank_budget& its = all.of<steps>().by_file[at];
      const u64 exposed_ns = its.steps > 0 ? std::min(host_ns, its.spent[part::communication]) : host_ns;
      row = {at, its.spent[part::compute], host_ns, host_ns - exposed_ns};
    }
    rank_row& sum = rows[all.first_cycles[at]];
    sum.file = all.first_cycles[at], ++sum.cycles;
    sum.compute_ns += row.compute_ns, sum.communication_ns += row.communication_ns,
        sum.overlapped_ns += row.overlapped_ns;
  }
  for (const auto& [file, found] : late.stragglers) rows[file].straggles = "it arrives " + found.describe();
  std::erase_if(rows, [](const rank_row& row) { return row.compute_ns + row.communication_ns == 0; });
  if (rows.size() == 1 && rows[0].communication_ns == 0) rows.clear();
}

// For ranks whose kernels of communication match no others', or that have none.
void ranks::compare_totals(const summary& all) {
  const auto counts = [&](const rank_row& row) {
    return all.files[row.file].process.rank() && all.files[row.file].kernels > 0;
  };
  const bool take_turns = std::ranges::any_of(all.of<collectives>().channels, &channel::shares_gpu);
  std::vector<const rank_row*> everyone;
  for (const rank_row& row : rows) {
    if (counts(row)) everyone.push_back(&row);
  }
  if (everyone.empty()) return;
  const usual_totals usual(everyone);
  for (rank_row& row : rows) {
    const bool is_settled = (late.judged.contains(row.file) || take_turns) && row.communication_ns > 0;
    if (!counts(row) || is_settled || !row.straggles.empty() || usual.judge(row).empty()) continue;
    std::vector<const rank_row*> peers = everyone;
    std::erase_if(peers, [&](const rank_row* each) {
      return each->cycles != row.cycles || have_other_jobs(all, work_, row.file, each->file);
    });
    row.straggles = usual_totals(peers).judge(row);
  }
}

void ranks::finish(const summary& all) {
  clocks_ = align_clocks(all.of<collectives>(), all.files);
  late = find_lateness(all, work_);
  list_rows(all);
  compare_totals(all);
  std::optional<u64> earliest;
  for (std::size_t at = 0; at < all.files.size(); ++at) {
    const u64 start = all.files[at].process.unix_start + static_cast<u64>(clocks_[at].shift_ns);
    if (all.files[at].chunks > 0) earliest = std::min(earliest.value_or(start), start);
    offsets.push_back(start - all.files[at].process.start);
  }
  origin = earliest.value_or(0);
  for (u64& each : offsets) each -= origin;
}

}  // namespace kernlight::topics
