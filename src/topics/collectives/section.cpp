#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// Some calls together. Those that were matched stand for the others.
struct call_total {
  void add(const call_sums& more) {
    sums += more;
    waiting_ns += stats::scaled(more.ns, stats::ratio(more.waiting_ns, more.matched_ns));
  }
  [[nodiscard]] value waiting() const { return sums.matched > 0 ? waiting_ns : value(); }
  [[nodiscard]] value transfer() const { return sums.matched > 0 ? sums.ns - waiting_ns : value(); }
  // Without a match, its time includes any waiting.
  [[nodiscard]] double bytes_per_second() const {
    const double ns =
        sums.matched > 0 ? stats::ratio(sums.transfer_ns, sums.matched) : stats::ratio(sums.whole_ns, sums.timed);
    return ns > 0 ? stats::ratio(sums.bytes, sums.count) / ns * 1e9 : 0;
  }

  call_sums sums;
  u64 waiting_ns = 0;
};

struct size_row {
  call_key key;  // with the place that has most time
  call_total whole, steady;
  u64 place_ns = 0;
};

std::vector<size_row> rows_by_size(const collectives& found) {
  std::map<call_key, size_row> rows;
  for (std::size_t at = 0; at < found.calls.size(); ++at) {
    call_key key = found.calls[at];
    const call_sums& sums = found.sums[at];
    if (sums.count == 0 || found.groups[key.group].is_assumed) continue;
    key.is_steady = false, key.place = {};
    size_row& row = rows[key];
    if (row.whole.sums.count == 0 || sums.ns > row.place_ns) row.key = found.calls[at], row.place_ns = sums.ns;
    row.whole.add(sums);
    if (found.calls[at].is_steady) row.steady.add(sums);
  }
  std::vector<size_row> all;
  all.reserve(rows.size());
  for (auto& [key, row] : rows) all.push_back(std::move(row));
  return all;
}

void fill_size(const collectives& found, bool only_steady, const size_row& row, report::row& out) {
  const group_key& group = found.groups[row.key.group];
  const call_sums& sums = row.whole.sums;
  const host_place& place = row.key.place;
  const u64 ranks = found.group_sizes[row.key.group];
  const u64 shares = group.ranks == 0 && has_shares(row.key.kind) ? std::max<u64>(ranks, 1) : 1;
  const double speed =
      (row.steady.sums.timed > 0 ? row.steady : row.whole).bytes_per_second() * static_cast<double>(shares);
  const double on_bus = bus_bandwidth(row.key.kind, ranks, speed);
  out.add("name", name_of(row.key.kind)).add("group", group.name).add("description", unless_empty(group.description));
  out.add("ranks", ranks != 0 ? ranks : value()).add("on_host", group.on_host);
  out.add("bytes", sums.bytes / sums.count * shares).add("dtype", unless_empty(row.key.dtype)).add("count", sums.count);
  out.add("matched", sums.matched).add("total_ns", sums.timed > 0 ? sums.ns : value());
  out.add("waiting_ns", row.whole.waiting()).add("transfer_ns", row.whole.transfer());
  out.add("algorithm_bandwidth", speed > 0 ? speed : value()).add("bus_bandwidth", on_bus > 0 ? on_bus : value());
  out.add("file", unless_empty(place.file)).add("line", place.file.empty() ? value() : place.line);
  if (only_steady) {
    out.show("count", row.steady.sums.count).show("total_ns", row.steady.sums.ns);
    out.show("waiting_ns", row.steady.waiting()).show("transfer_ns", row.steady.transfer());
  }

  host_place named = place;
  if (named.what.empty()) named.what = name_of(row.key.kind);
  out.show("algorithm", describe_bandwidth(speed)).show("bus", describe_bandwidth(on_bus));
  out.show("details", fmt::format("{}, group {}", named.label(), group.label()));
}

}  // namespace

void collectives::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  const bool only_steady = asked.ranks_steady_steps();
  std::vector<size_row> rows = rows_by_size(*this);
  std::erase_if(rows, [&](const size_row& row) {
    return !asked.matches(name_of(row.key.kind)) || (only_steady && row.steady.sums.count == 0);
  });
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const size_row& row) { return (only_steady ? row.steady : row.whole).sums.ns; });
  const std::size_t beyond = asked.is_brief ? keep_first(rows, asked.most(10)) : 0;
  into.add({name, "collective", std::string("Collectives of all ranks, by size") + asked.steps_ranked(),
            "total=total_ns|count|waiting=waiting_ns|transfer=transfer_ns|size=bytes|algorithm|bus|collective=details",
            report::rows_of(rows, std::bind_front(fill_size, std::cref(*this), only_steady)), beyond});
  if (rows.empty()) return;
  const auto lacks_ranks = [&](const channel& each) {
    return each.members.size() < (each.is_of_messages ? 2 : groups[each.group].ranks);
  };
  if (std::ranges::any_of(channels, lacks_ranks))
    into.say("  Some groups lack the files of some ranks. Waiting for those counts against the bandwidth.");
  if (std::ranges::any_of(channels, &channel::shares_gpu))
    into.say("  Ranks take turns on one GPU, so the bandwidth says nothing of a cluster's links.");
}

}  // namespace kernlight::topics
