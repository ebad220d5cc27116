#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

void find_slow_loaders(const steps& found, finding_list& out) {
  for (const auto& [place, row] : found.places_of(part::data)) {
    const bool has_no_workers = place.what.find("SingleProcess") != std::string::npos;
    const bool is_starting = place.what.find("__next__") == std::string::npos;
    const char* who = found.has_gpu ? "The GPU" : "The step";
    out.add({.rule = "slow_data",
             .stake_ns = row.ns,
             .evidence = fmt::format("{} waits for the DataLoader{}, for {} of the time", who,
                                     has_no_workers ? ", which has no workers"
                                     : is_starting  ? " to start an epoch"
                                                    : "'s workers",
                                     text::percent(row.ns, found.spent.total())),
             .next_step = has_no_workers ? "Give it num_workers, so that batches are made while the step runs"
                          : is_starting ? "Keep its workers with persistent_workers=True"
                                        : "Raise num_workers, or make each sample cheaper. If the waits come as epochs "
                                          "begin, set persistent_workers=True",
             .line = place.source()});
  }
}

// Those within a copy to the GPU belong to `slow_copies`.
void find_synchronizations(const steps& found, finding_list& out) {
  auto all = found.places_of(part::synchronization);
  std::erase_if(all, [](const auto& each) { return each.first.what == timing_of_ddp; });
  const u64 steps = found.durations.count();
  for (const auto& [place, row] : all) {
    if (place.is_upload || row.waits < 3) continue;
    std::string evidence = fmt::format(
        "{} makes the host wait until the GPU has run dry, and the GPU then waits for the host", place.what);
    // Without one, the host would wait in the next.
    const auto other = std::ranges::find_if(all, [&, own = &place](const auto& each) {
      return &each.first != own && each.second.waits >= std::max<u64>(3, steps / 2);
    });
    if (other != all.end()) evidence += ". So does " + other->first.label();
    out.add({.rule = "synchronization",
             .stake_ns = row.exposed_ns,
             .evidence = std::move(evidence),
             .next_step = place.what.starts_with("aten::")
                              ? "Keep the value in a tensor on the GPU, and read it only every so many steps"
                              : "Wait less often, or queue the next work before waiting",
             .line = place.source()});
  }
}

void find_collections(const steps& found, finding_list& out) {
  const auto all = found.places_of(part::garbage_collection);
  const auto worst =
      std::ranges::find(found.slow, part::garbage_collection, [](const slow_step& each) { return each.cause.kind; });
  // With a budget, the traced steps would miss a rare one or make too much of it. The slow steps are those of all.
  const bool goes_by_slow_steps = found.paced.count() > 0 && worst != found.slow.end();
  if ((all.empty() && !goes_by_slow_steps) || found.durations.count() == 0) return;
  u64 held_ns = 0;
  for (const slow_step& each : found.slow) held_ns += each.cause.kind == part::garbage_collection ? each.excess_ns : 0;
  const u64 ns =
      goes_by_slow_steps ? stats::scaled(held_ns, found.traced_share()) : found.spent[part::garbage_collection];
  out.add(
      {.rule = "garbage_collection",
       .stake_ns = ns,
       .evidence = worst == found.slow.end()
                       ? fmt::format("Python's garbage collection holds up the steps for {} in all", text::duration(ns))
                       : fmt::format("Python's garbage collection holds up step {} for {}", worst->index,
                                     text::duration(worst->excess_ns)),
       .next_step = "Call gc.freeze() before the loop, so that collections pass over what was made by then",
       .line = goes_by_slow_steps ? worst->cause.source() : all.front().first.source()});
}

}  // namespace

void steps::find(const question& /*asked*/, finding_list& out) const {
  find_slow_loaders(*this, out);
  find_synchronizations(*this, out);
  find_collections(*this, out);
}

}  // namespace kernlight::topics
