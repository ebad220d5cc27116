#include "format/hash.hpp"
#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

template <class T>
T quantile(std::vector<T> values, std::size_t percent) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) * percent / 100);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

// A collective ends on all ranks at nearly the same time, whenever each of them began it.
clock_shift match_collectives(const std::map<u64, u64>& ends, const std::map<u64, u64>& reference) {
  std::vector<std::int64_t> differences;
  for (const auto& [key, end] : ends) {
    if (const auto other = reference.find(key); other != reference.end())
      differences.push_back(static_cast<std::int64_t>(other->second - end));
  }
  if (differences.size() < 3) return {};
  const std::int64_t shift = quantile(differences, 50);
  std::vector<u64> errors;
  errors.reserve(differences.size());
  for (const std::int64_t each : differences)
    errors.push_back(static_cast<u64>(std::max(each, shift)) - static_cast<u64>(std::min(each, shift)));
  return {shift, std::max<u64>(1000, quantile(errors, 90)), clock_shift::collectives};
}

}  // namespace

// Those with the smallest keys are a sample of the whole run.
void ranks::add_collective(const stream::symbol& kernel, u64 end) {
  constexpr std::size_t kept = 64;
  const std::array<u64, 2> identity = {format::hash(kernel.name), counts_[kernel.number]++};
  const u64 key = format::hash({reinterpret_cast<const char*>(identity.data()), sizeof identity});
  if (own_ends_.size() == kept && key > own_ends_.rbegin()->first) return;
  own_ends_[key] = end;
  if (own_ends_.size() > kept) own_ends_.erase(std::prev(own_ends_.end()));
}

// Against the first file that has collectives.
void ranks::align_clocks(const std::vector<stream::file_facts>& of) {
  clocks_.resize(of.size());
  const auto with_some = std::ranges::find_if(ends_, [](const auto& each) { return !each.empty(); });
  const std::size_t first = with_some == ends_.end() ? 0 : with_some - ends_.begin();
  for (std::size_t at = 0; of.size() > 1 && at < of.size(); ++at) {
    // One host has one clock, which is better than any estimate. Two files of one rank are from different runs.
    if (!of[at].host.empty() && of[at].host == of[first].host) {
      clocks_[at] = {0, 1000, clock_shift::same_host};
    } else if (at == first || of[at].process.rank() != of[first].process.rank()) {
      clocks_[at] = match_collectives(ends_[at], ends_[first]);
    }
  }
}

void ranks::compare(const summary& all) {
  std::vector<u64> computing, communicating;
  for (std::size_t at = 0; at < all.files.size(); ++at) {
    rank_row row{at};
    for (const auto& [id, usage] : all.of<devices>().by_file[at]) {
      row.communication_ns += usage.communication_ns;
      row.overlapped_ns += usage.overlapped_ns;
      row.compute_ns += usage.busy_ns - usage.communication_ns + usage.overlapped_ns;
    }
    if (row.compute_ns + row.communication_ns == 0) continue;
    rows.push_back(row);
    if (!all.files[at].process.rank()) continue;
    computing.push_back(row.compute_ns);
    communicating.push_back(row.communication_ns);
  }
  if (rows.size() == 1 && rows[0].communication_ns == 0) rows.clear();
  if (computing.size() < 2) return;
  const u64 compute = quantile(computing, 50), spread = compute - quantile(computing, 25);
  const u64 communication = quantile(communicating, computing.size() == 2 ? 100 : 50);
  for (rank_row& row : rows) {
    if (!all.files[row.file].process.rank()) continue;
    if (row.compute_ns > compute + std::max(compute / 10, 5 * spread)) {
      row.straggles = fmt::format("it computes for {}, and the median rank for {}", text::duration(row.compute_ns),
                                  text::duration(compute));
    } else if (row.communication_ns < communication / 2 && communication > compute / 10) {
      row.straggles = fmt::format("it reaches collectives last: it spends {} in them, and the others {}",
                                  text::duration(row.communication_ns), text::duration(communication));
    }
  }
}

void ranks::finish(const summary& all) {
  align_clocks(all.files);
  compare(all);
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
