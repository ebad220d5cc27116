#include "topics/operators/chains.hpp"

#include <fmt/format.h>

#include "text/scan.hpp"
#include "topics/kernels/kinds.hpp"

namespace kernlight::topics {
namespace {

constexpr u64 fewest_links = 4, most_links = 32;

const stream::site* owner_of(const stream::site& at) { return at.module != nullptr ? at.module : at.range; }

}  // namespace

// Optimizers and attention have rules of their own, and what is not ATen's is written or compiled to be so.
bool chain_meter::can_be_fused(const format::kernel& kernel, const stream::site& at) {
  if (!in_.is_steady || at.op == nullptr || at.optimizer != nullptr || at.is_in_attention) return false;
  const stream::symbol& symbol = in_.symbol_of(kernel.name);
  if (symbol.number >= is_simple_.size()) is_simple_.resize(symbol.number + 1);
  std::optional<bool>& is_simple = is_simple_[symbol.number];
  if (!is_simple) {
    const std::string_view kind = class_of(symbol.name);
    is_simple = (kind == "elementwise" || kind == "reduction") && !text::has_any(symbol.name, "triton_ multi_tensor");
  }
  return *is_simple && at.is_in_aten();
}

void chain_meter::add(const format::kernel& kernel) {
  const stream::site& at = in_.sites[kernel.site];
  if (!can_be_fused(kernel, at)) return end_chain();
  if (open_.first != nullptr && (owner_of(at) != owner_of(*open_.first) || open_.kernels == most_links ||
                                 (at.backward == nullptr) != (open_.first->backward == nullptr)))
    end_chain();
  if (open_.kernels++ == 0) open_.first = &at;
  open_.ns += in_.own_ns;
  if (in_.own_ns >= open_.slowest_ns) open_.slowest = &at, open_.slowest_ns = in_.own_ns;
}

// The fused kernel is taken to cost half as much again as the slowest.
void chain_meter::end_chain() {
  const chain ended = std::exchange(open_, {});
  if (ended.kernels < fewest_links) return;
  sum& into = by_first_site_[ended.first->id];
  into.stake_ns += ended.ns - std::min(ended.ns, ended.slowest_ns * 3 / 2);
  if (ended.ns > into.longest.ns || into.longest.first == nullptr) into.longest = ended;
}

void chain_meter::finish(advice_list& out) {
  end_chain();
  for (const auto& [site, found] : by_first_site_) {
    const stream::site& at = *found.longest.slowest;
    const bool is_forward = at.backward == nullptr;
    if (at.module == nullptr && at.line == nullptr && at.range == nullptr) continue;  // there is nothing to point at
    const std::string kind(at.module_class());
    out[{operator_rule::elementwise_chain, !kind.empty() ? kind : (at.line != nullptr ? at.line : at.range)->text}] +=
        {found.stake_ns, is_forward ? found.stake_ns : 0, program_place::of(at),
         fmt::format("{} runs {} elementwise kernels and reductions in a row{}, and each passes over memory",
                     !kind.empty()         ? kind
                     : at.range != nullptr ? at.range->text
                                           : "The step",
                     found.longest.kernels, is_forward ? "" : " in its backward pass"),
         fmt::format("Put {} under torch.compile, or use a fused operator",
                     kind.empty() ? "those lines" : "that module")};
  }
}

}  // namespace kernlight::topics
