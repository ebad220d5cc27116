#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {

void transfers::read(const format::transfer& transfer, stream::context& in) {
  transfer_row*& row = of_kind_[{transfer.operation, transfer.source, transfer.destination}];
  if (row == nullptr) row = &rows[stream::transfer_name(transfer)];
  row->durations.add(in.own_ns);
  row->bytes += transfer.bytes;
  if (!in.is_steady) return;
  if (in.steady.start != 0) row->steady.add(in.own_ns), row->steady_bytes += transfer.bytes;
  // What a value that is read back costs is its synchronization.
  const stream::site& at = in.sites[transfer.site];
  if (at.op != nullptr && transfer.source == format::memory::device && transfer.bytes <= 16) return;
  const auto involves = [&](format::memory kind) { return transfer.source == kind || transfer.destination == kind; };
  const bool is_blocking = (transfer.flags & format::transfer::blocking) != 0;
  if (!involves(format::memory::pageable) && !(involves(format::memory::pinned) && is_blocking)) return;
  ++row->stalling;
  if (is_blocking) ++row->blocking;
  row->stalling_ns += in.own_ns;
  stalling_ns[in.node_of(transfer.path)] += in.own_ns;
  if (const auto line = at.source()) stalling_lines[{line->file, line->line}] += in.own_ns;
}

void transfers::merge(transfers& part, const stream::placement& at) {
  stalling_ns.merge(part.stalling_ns, at.nodes);
  for (const auto& [line, ns] : part.stalling_lines) stalling_lines[line] += ns;
  for (const auto& [kind, row] : part.rows) {
    transfer_row& sum = rows[kind];
    sum.durations.merge(row.durations);
    sum.bytes += row.bytes;
    sum.steady.merge(row.steady);
    sum.steady_bytes += row.steady_bytes;
    sum.stalling += row.stalling;
    sum.blocking += row.blocking;
    sum.stalling_ns += row.stalling_ns;
  }
}

void transfers::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  std::map chosen = rows;
  const bool only_steady = asked.ranks_steady_steps();
  std::erase_if(chosen, [&](const auto& each) {
    return !asked.matches(each.first) || (only_steady && each.second.steady.count() == 0);
  });
  const auto fill = [only_steady](const auto& each, report::row& out) {
    const auto& [kind, row] = each;
    if (only_steady) show_times(out, row.steady).show("count", row.steady.count()).show("bytes", row.steady_bytes);
    add_times(out.add("name", kind).add("count", row.durations.count()).add("bytes", row.bytes), row.durations);
  };
  into.add({name, "transfer", std::string("Copies and memsets") + asked.steps_ranked(),
            "total=total_ns|count|bytes|kind=name", report::rows_of(chosen, fill)});
}

void transfers::find(const question& asked, finding_list& out) const {
  constexpr u64 round_trip_ns = 10'000;
  u64 count = 0, ns = 0, pageable = 0, blocking = 0;
  for (const auto& [kind, row] : rows) {
    if (kind.find("pageable") != std::string::npos) pageable += row.stalling;
    blocking += row.blocking;
    count += row.stalling;
    ns += row.stalling_ns;
  }
  u64 exposed_ns = 0;
  for (const auto& [place, row] : asked.all.of<steps>().places_of(part::synchronization))
    exposed_ns += place.is_upload ? row.exposed_ns : 0;
  const u64 stake = ns + std::max(exposed_ns, count * round_trip_ns);
  // Without steps, the copies that set a program up cannot be told from those of its loop.
  const u64 usual_ns = asked.all.steady_steps() > 0 ? 0 : (asked.all.of<kernels>().advised_ns() + ns) / 20;
  if (count < 5 || stake < std::max<u64>(1'000'000, usual_ns)) return;
  const auto line = std::ranges::max_element(stalling_lines, {}, [](const auto& each) { return each.second; });
  const bool has_line = line != stalling_lines.end();
  out.add(
      {.rule = "slow_copies",
       .stake_ns = stake,
       .evidence = fmt::format("{} copies hold up the host and take {}: {} of pageable memory, {} blocking",
                               text::count(count), text::duration(ns), text::count(pageable), text::count(blocking)),
       .next_step = has_line && 2 * pageable < count ? "Pass non_blocking=True, and wait only where the data is needed"
                    : 2 * pageable < count ? "Use cudaMemcpyAsync on a stream, and wait only where the data is needed"
                    : 2 * blocking > count && !has_line
                        ? "Use pinned memory from cudaMallocHost, and cudaMemcpyAsync on a stream"
                        : "Copy from and to pinned memory, asynchronously: pin_memory=True and non_blocking=True",
       .scope = stalling_ns.largest(),
       .line = has_line ? std::optional(code::source_line{line->first.first, line->first.second}) : std::nullopt});
}

}  // namespace kernlight::topics
