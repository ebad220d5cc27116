#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

std::string_view advice_on_delay(const delay& it) {
  const bool moves = it.ranks_late > 1;
  if (!it.cause) {
    return it.are_steps ? "No single part of its steps explains that. Compare its report with another rank's"
                        : "Mark the steps with kernlight.step(), so that the ranks' budgets can be compared";
  }
  switch (it.cause->kind) {
    case part::data:
      if (it.cause->what.find("SingleProcess") != std::string::npos)
        return "Give the DataLoader num_workers, so that batches are made while the step runs, and see why some take "
               "so long";
      return moves ? "Give the DataLoader more workers and a larger prefetch_factor, so that a slow batch is ready in "
                     "time"
                   : "Look at that rank's share of the data and at its host's storage, or give its DataLoader more "
                     "workers";
    case part::garbage_collection:
      return "Call gc.freeze() before the loop; or gc.disable(), and gc.collect() in the same steps on all ranks";
    case part::compute:
      if (!it.works_alike)
        return moves ? "Give all ranks the same amount in a step, as by batching samples of like lengths"
                     : "Share that work among the ranks, or do it less often";
      return it.has_gpu ? "If its kernels' times depend on the data, as on the lengths of sequences, even those out. "
                          "If not, look at the clocks and heat of its GPU"
                        : "Look at what else runs on its cores";
    case part::compilation: return "Pad to a few shapes, so that all ranks compile in their first steps";
    case part::queued: return "Look at what else runs on its GPU";
    case part::launching:
    case part::other:
      return "Move that host work to another thread or out of the loop. If all ranks do it, look at what else runs on "
             "the host's cores";
    default: return "Take that out of the loop, or do it in the same steps on all ranks";
  }
}

}  // namespace

// Every rank loses what the latest is late by, so the worst straggler stands for all.
void ranks::find(const question& asked, finding_list& out) const {
  const summary& all = asked.all;
  const auto add = [&](std::string_view rule, const delay& it, const std::string& evidence) {
    const u64 rounds = it.are_steps ? all.steady_steps() : it.rounds * rows.size();
    out.add({.rule = rule,
             .stake_ns = static_cast<u64>(std::min(it.cost_ns() * static_cast<double>(rounds), 0x1p62)),
             .evidence = evidence,
             .next_step = std::string(advice_on_delay(it)),
             .line = it.cause ? it.cause->source() : std::nullopt});
  };
  const auto worst =
      std::ranges::max_element(late.stragglers, {}, [](const auto& each) { return each.second.cost_ns(); });
  if (worst != late.stragglers.end()) {
    std::vector<std::size_t> others;
    for (const auto& each : late.stragglers) {
      if (each.first != worst->first) others.push_back(each.first);
    }
    add("straggler", worst->second,
        fmt::format("{} arrives {}{}", all.files[worst->first].label(), worst->second.describe(),
                    others.empty() ? "" : ". Late too: " + list_files(others, all.files)));
  }
  if (late.moving && late.moving->cause)
    add("moving_lateness", *late.moving,
        fmt::format("One of {} ranks, not always the same, arrives {}", late.moving->ranks_late,
                    late.moving->describe()));
}

}  // namespace kernlight::topics
