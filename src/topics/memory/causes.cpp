#include "topics/memory/causes.hpp"

#include <fmt/format.h>

#include "text/figures.hpp"
#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

using format::allocator;
using text::bytes;

constexpr std::string_view keep_less =
    "Keep .item() or .detach().cpu() in place of the tensor, and run what needs no gradients under torch.no_grad()";

u64 less(u64 from, u64 taken) { return from - std::min(from, taken); }

std::string at(const memory_place& place) {
  return place.label().empty() ? "a place that is not known" : place.label();
}

// How a failure stood to the bound that it met.
struct shortage {
  explicit shortage(const memory_failure& it) : cached(less(it.reserved, it.allocated)) {
    // The allocator asks for up to 20 MiB more than it needs.
    constexpr u64 rounding = 32U << 20;
    const u64 free = it.free.value_or(0);
    const bool has_limit = it.limit != 0 && less(it.limit, it.reserved) < free;
    is_limited = it.from == allocator::tensor && (has_limit || free > it.requested + rounding);
    const u64 available = !is_limited ? free : has_limit ? less(it.limit, it.reserved) : 0;
    capacity = it.reserved + available + (is_limited ? 0 : it.outside);
    lacking = std::max<u64>(1, less(it.requested, available));
  }

  // Nearly anything would have made room for the last request. A cause must also be a tenth of the whole.
  [[nodiscard]] bool is_explained_by(u64 amount, u64 whole) const { return amount >= lacking && amount >= whole / 10; }

  u64 cached, capacity = 0, lacking = 0;
  bool is_limited = false;
};

memory_verdict of_fragmentation(const memory_failure& it, u64 cached) {
  const std::string evidence = fmt::format("The allocator has reserved {} that no tensor uses", bytes(cached));
  if (it.from != allocator::tensor) {
    return {"fragmentation", evidence + ", and this request does not go through it",
            "Call torch.cuda.empty_cache() first, or leave room with torch.cuda.set_per_process_memory_fraction"};
  }
  if (it.graph_pools > cached / 2) {
    return {"fragmentation",
            fmt::format("{}, and {} of that is in the private pools of graphs", evidence, bytes(it.graph_pools)),
            "Let the graphs share one pool, as in torch.cuda.graph(..., pool=first.pool()), or capture fewer"};
  }
  return {"fragmentation", evidence + ", in pieces that are each too small",
          std::string(it.is_expandable ? "Segments are expandable already. Use fewer streams, since each has a cache "
                                         "of its own, or make lasting tensors first"
                                       : use_expandable_segments)};
}

bool are_logits(const memory_place& place) {
  return text::has_any(place.what, "cross_entropy log_softmax nll_loss") || place.module.ends_with("head");
}

std::string remedy_for_size(const memory_failure& it, u64 capacity) {
  if (it.from == allocator::pinned) return "Pin less of the host's memory";
  if (it.from != allocator::tensor && it.reserved == 0) return "Ask for less, or work on the data in pieces";
  const bool is_in_optimizer = it.when.place.module == "the optimizer";
  if (it.requested >= capacity / 10 && !is_in_optimizer) {
    return are_logits(it.when.place) ? "The logits are too large. Compute them and their loss for a part of the rows "
                                       "at a time, or lower the batch size"
                                     : "Make this tensor smaller: compute it in pieces, or lower the batch size";
  }
  const auto kinds = by_kind(it.live);
  switch (is_in_optimizer ? memory_kind::optimizer_state : kinds.empty() ? memory_kind::other : kinds[0].first) {
    case memory_kind::activations:
    case memory_kind::temporaries:
      return "Lower the batch size and accumulate gradients, or recompute activations with torch.utils.checkpoint. If "
             "no gradients are needed, use torch.no_grad()";
    case memory_kind::optimizer_state:
      return "Use an optimizer with less state, or shard it over GPUs. With fused=True, one needs no temporaries";
    case memory_kind::parameters:
    case memory_kind::gradients: return "Use a narrower type for the model, or shard it over GPUs";
    default:
      return "Keep less on the GPU at once. If the largest part is a model's weights, use a narrower type or shard "
             "them";
  }
}

memory_verdict of_size(const memory_failure& it, const shortage& was) {
  const u64 live = it.from == allocator::tensor ? it.allocated : it.allocated + it.outside;
  if (it.from != allocator::pinned && it.total != 0 && it.requested > it.total)
    return {"size", fmt::format("That is more than the {} of the whole GPU", bytes(it.total)),
            "Check how that size comes about, and ask for less at once"};
  std::string evidence = fmt::format("With the {} that is live, that is {}", bytes(live), bytes(live + it.requested));
  if (it.from == allocator::pinned) evidence = "The host has no more memory to pin";
  if (was.is_limited)
    evidence += it.limit != 0 ? ", and the program has limited itself to " + bytes(it.limit)
                              : ", which is over a limit that the program has set itself";
  if (!was.is_limited && it.of_others >= it.total / 100) evidence += ". Other processes hold " + bytes(it.of_others);
  if (it.from == allocator::tensor && was.cached >= was.lacking && it.free && !it.is_expandable)
    evidence += fmt::format(". Expandable segments could win back up to {}", bytes(was.cached));
  return {"size", evidence, remedy_for_size(it, was.capacity)};
}

memory_verdict verdict_of(const memory_failure& it) {
  const shortage was(it);
  if (it.from == allocator::pinned)
    return it.growth && it.growth->from == it.from ? judge(*it.growth) : of_size(it, was);
  const bool has_grown = it.growth && was.is_explained_by(it.growth->bytes, was.capacity);
  if (has_grown && it.growth->piles_up) return judge(*it.growth);
  if (was.is_explained_by(it.of_calls.bytes, was.capacity)) {
    return {"growth",
            fmt::format("{} from {} calls of the model is still live, most of it from {}", bytes(it.of_calls.bytes),
                        text::count(it.calls), at(it.of_calls.place)),
            std::string(keep_less), it.of_calls.place.source()};
  }
  if (!was.is_limited && was.is_explained_by(it.of_others, it.total)) {
    return {"another_process",
            fmt::format("Other processes hold {} of the GPU's {}", bytes(it.of_others), bytes(it.total)),
            "Find them with nvidia-smi and stop them, or choose another GPU with CUDA_VISIBLE_DEVICES"};
  }
  const bool has_fitted_before = it.from == allocator::tensor && it.allocated + it.requested <= it.earlier_peak;
  if (was.is_explained_by(was.cached, was.capacity) || (has_fitted_before && was.cached >= was.lacking))
    return of_fragmentation(it, was.cached);
  if (has_grown && it.growth->bytes >= was.capacity / 3) return judge(*it.growth);
  if (!it.free && it.requested < less(it.total / 10 * 9, it.reserved + it.outside)) {
    return {"unknown", "The GPU is large enough, and the file does not say what else held or limited its memory",
            "Record the run with `kernlight run`"};
  }
  return of_size(it, was);
}

}  // namespace

memory_verdict judge(const memory_failure& failure) {
  memory_verdict verdict = verdict_of(failure);
  if (!verdict.line) verdict.line = failure.when.place.source();
  return verdict;
}

memory_verdict judge(const memory_growth& growth) {
  const bool is_all = growth.own_step_bytes >= growth.step_bytes - growth.step_bytes / 10;
  const std::string_view what = growth.from == allocator::pinned    ? "Pinned memory"
                                : growth.from == allocator::managed ? "Managed memory"
                                                                    : "Memory";
  memory_verdict verdict{"growth",
                         fmt::format("{} grows by {} a step{}, {} {}", what, bytes(growth.step_bytes),
                                     growth.piles_up ? "" : " in ever larger blocks",
                                     is_all ? "from" : bytes(growth.own_step_bytes) + " of it from", at(growth.place)),
                         "Free each of these allocations, or make one before the loop and use it again",
                         growth.place.source()};
  if (growth.from != allocator::tensor) {
    if (!verdict.line && !growth.place.is_in_library())
      verdict.remedy += ". For the line, build with -g and keep the program";
    return verdict;
  }
  if (growth.loss && growth.piles_up && *growth.loss != growth.place) {
    verdict.evidence +=
        fmt::format(". The results of {} are kept too, and their graphs hold the rest", at(*growth.loss));
    verdict.line = growth.loss->source();
  }
  verdict.remedy = growth.keeps_loss
                       ? "Each step's loss is kept, and with it its graph. Keep loss.item() or loss.detach()"
                   : growth.piles_up ? keep_less
                                     : "Bound what this tensor gathers, or move it to the host";
  return verdict;
}

bool is_harmful(const memory_growth& growth) {
  constexpr u64 longest_run = 1'000'000, some_scalars = 8U << 10, least_on_host = 1U << 20;
  if (!growth.piles_up || growth.keeps_loss) return growth.piles_up;
  if (growth.from == allocator::pinned || growth.from == allocator::managed) return growth.step_bytes >= least_on_host;
  return growth.step_bytes > some_scalars && growth.runs_out_at &&
         *growth.runs_out_at - growth.last_step <= longest_run;
}

std::string describe_request(const memory_failure& failure) {
  const std::string who = failure.when.place.label();
  return fmt::format("{} asks for {}{}", who.empty() ? "the program" : who, bytes(failure.requested),
                     failure.when.step ? fmt::format(" in step {}", *failure.when.step) : "");
}

}  // namespace kernlight::topics
