#include "topics/operators/ledger.hpp"

#include "stats/shares.hpp"
#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

// Past this, further inputs count as unknown.
constexpr std::size_t most_cells = 1U << 18;

// The call within which one at this site is made. A node's parent is its forward operator, which has long ended.
const stream::site* caller_of(const stream::site& at) {
  const stream::site* outer = at.role == format::name_role::backward ? nullptr : at.parent;
  while (outer != nullptr && outer->role == format::name_role::line) outer = outer->parent;
  return outer != nullptr && outer->id != 0 ? outer : nullptr;
}

bool has_inputs(const stream::site* at) {
  return at != nullptr && (at->role == format::name_role::op || at->role == format::name_role::backward);
}

}  // namespace

void operator_usage::operator+=(const operator_usage& more) {
  calls += more.calls, runs += more.runs, host_ns += more.host_ns, gpu_ns += more.gpu_ns, kernels += more.kernels;
  self_host_ns += more.self_host_ns, self_gpu_ns += more.self_gpu_ns;
  counters.add(more.counters);
}

operator_ledger::u32 operator_ledger::cell_of(u64 site, u64 inputs) {
  const stream::site& at = in_.sites[site];
  if (!in_.names[inputs].defined) inputs = 0;
  if (at.id >= latest_of_site_.size()) latest_of_site_.resize(at.id + 1);
  u32& latest = latest_of_site_[at.id];
  if (latest < cells_.size() && cells_[latest].at == &at && cells_[latest].inputs == inputs) [[likely]]
    return latest;
  if (cells_.size() >= most_cells && !index_.contains(at.id << 32 | inputs)) inputs = 0;
  const auto [entry, is_new] = index_.try_emplace(at.id << 32 | inputs, static_cast<u32>(cells_.size()));
  if (is_new) cells_.push_back({&at, inputs}), counters_.emplace_back();
  return latest = entry->second;
}

void operator_ledger::add(const format::operator_call& call) {
  const u32 own = cell_of(call.site, call.inputs);
  for (const period each : {whole, advised}) {
    if (each == advised && !in_.is_steady) break;
    ++cells_[own].usage[each].calls;
    cells_[own].usage[each].host_ns += call.duration;
  }
  // A site does not say which inputs the operator around it had. That shows when that one ends.
  const stream::site& at = *cells_[own].at;
  std::vector<ended_call>& ended = awaiting_outer_[call.thread];
  for (; has_inputs(&at) && !ended.empty() && ended.back().start >= call.start; ended.pop_back()) {
    if (caller_of(*cells_[ended.back().cell].at) == &at && nested_calls_.size() < 4 * most_cells)
      ++nested_calls_[u64{own} << 32 | ended.back().cell];
  }
  if (ended.size() >= most_cells) ended.clear();
  if (has_inputs(caller_of(at))) ended.push_back({call.start, own});
}

void operator_ledger::add_work(const auto& work, u32 to, bool is_advised) {
  cells_[to].launched_ns[whole] += in_.own_ns, cells_[to].launched[whole].add(work, in_);
  if (is_advised) cells_[to].launched_ns[advised] += in_.own_ns, cells_[to].launched[advised].add(work, in_);
}

void operator_ledger::add(const format::transfer& transfer) {
  add_work(transfer, cell_of(transfer.site, transfer.inputs), in_.is_steady);
}

void operator_ledger::add(const format::kernel& kernel) {
  const stream::call_pointer& call = in_.calls[kernel.call];
  const bool is_advised = in_.is_steady && !(call && call->is_trial());
  const u32 own = cell_of(kernel.site, kernel.inputs);
  add_work(kernel, own, is_advised);
  ++cells_[own].usage[whole].kernels;
  if (is_advised) {
    ++cells_[own].usage[advised].kernels;
    cells_[own].advised_ns_with[static_cast<std::size_t>(trait_of(kernel.name))] += in_.own_ns;
  }
  run_counter& counter = counters_[own];
  const std::size_t way = kernel.graph != 0 ? 1 : 0;
  if (counter.first_kernel[way] == 0) counter.first_kernel[way] = kernel.name;
  if (counter.first_kernel[way] != kernel.name) return;
  ++counter.by_period[whole][way];
  if (is_advised) ++counter.by_period[advised][way];
}

kernel_trait operator_ledger::trait_of(u64 kernel_name) {
  const stream::symbol& kernel = in_.symbol_of(kernel_name);
  if (kernel.number >= traits_.size()) traits_.resize(kernel.number + 1);
  std::optional<kernel_trait>& trait = traits_[kernel.number];
  if (!trait) {
    trait = text::has_any(kernel.name, "nchwToNhwc nhwcToNchw") ? kernel_trait::converts_layout
            : text::has_any(kernel.name, "batch_norm_backward_kernel< batch_norm_collect_statistics_kernel<")
                ? kernel_trait::by_channel
            : text::has_any(kernel.name, "sgemm ffma simt")       ? kernel_trait::without_tensor_cores
            : text::has_any(kernel.name + ">", "align1> align2>") ? kernel_trait::unaligned
                                                                  : kernel_trait::none;
  }
  return *trait;
}

// The deepest first. What no call was seen around goes to any cell of the outer site. A line has that one's inputs.
std::vector<operator_ledger::share> operator_ledger::list_shares() {
  std::vector<share> shares;
  std::vector<bool> is_placed(cells_.size());
  for (const auto& [key, count] : nested_calls_) {
    const auto inner = static_cast<u32>(key);
    shares.push_back({static_cast<u32>(key >> 32), inner, stats::ratio(count, cells_[inner].usage[whole].calls)});
    is_placed[inner] = true;
  }
  for (u32 inner = 0; inner < cells_.size(); ++inner) {
    const stream::site* outer = caller_of(*cells_[inner].at);
    if (outer == nullptr || (inner < is_placed.size() && is_placed[inner])) continue;
    const cell& any = cells_[outer->id < latest_of_site_.size() ? latest_of_site_[outer->id] : inner];
    const bool is_line = cells_[inner].at->role == format::name_role::line && has_inputs(outer);
    const u64 inputs = is_line ? cells_[inner].inputs : any.at == outer ? any.inputs : 0;
    shares.push_back({cell_of(outer->id, inputs), inner, 1});
  }
  std::ranges::sort(shares, std::greater(),
                    [&](const share& it) { return std::tuple(cells_[it.inner].at->id, it.inner, it.outer); });
  return shares;
}

void operator_ledger::pass_up(const share& from) {
  cell &outer = cells_[from.outer], &inner = cells_[from.inner];
  const bool takes_all = outer.work.flops > 0 || inner.at->role == format::name_role::line;
  for (const period each : {whole, advised}) {
    operator_usage &sum = outer.usage[each], &part = inner.usage[each];
    sum.gpu_ns += stats::scaled(part.gpu_ns, from.part);
    sum.counters.add(part.counters, from.part);
    sum.kernels += stats::scaled(part.kernels, from.part);
    if (takes_all) sum.self_gpu_ns += stats::scaled(part.gpu_ns, from.part);
    if (!takes_all) sum.self_host_ns -= std::min(sum.self_host_ns, stats::scaled(part.host_ns, from.part));
    if (outer.usage[whole].calls == 0) sum.host_ns += stats::scaled(part.host_ns, from.part);
    if (counters_[from.inner].first_kernel[1] == 0 || !has_inputs(outer.at)) continue;
    const u64 calls = inner.usage[whole].calls;
    sum.runs = calls == 0 ? part.runs : (part.runs * outer.usage[whole].calls + calls / 2) / calls;
    counters_[from.outer].first_kernel[1] = counters_[from.inner].first_kernel[1];
  }
  for (std::size_t trait = 0; trait < inner.advised_ns_with.size() && takes_all; ++trait)
    outer.advised_ns_with[trait] += stats::scaled(inner.advised_ns_with[trait], from.part);
}

const std::vector<operator_ledger::cell>& operator_ledger::finish() {
  const std::vector<share> shares = list_shares();
  std::set<const stream::site*> with_flops;
  for (std::size_t at = 0; at < cells_.size(); ++at) {
    cell& it = cells_[at];
    const run_counter& counter = counters_[at];
    if (it.at->role == format::name_role::op) it.work = arithmetic_of(it.at->text, in_.names[it.inputs].text);
    if (it.work.flops > 0) with_flops.insert(it.at);
    const bool goes_by_kernels = counter.first_kernel[1] != 0 || it.usage[whole].calls == 0;
    for (const period each : {whole, advised}) {
      operator_usage& usage = it.usage[each];
      usage.runs = goes_by_kernels ? counter.by_period[each][0] + counter.by_period[each][1] : usage.calls;
      usage.self_host_ns = usage.host_ns;
      usage.gpu_ns = usage.self_gpu_ns = it.launched_ns[each];
      usage.counters = it.launched[each];
    }
  }
  for (const share& each : shares) pass_up(each);
  for (cell& it : cells_) {
    const stream::site* outer = caller_of(*it.at);
    const bool is_line_of_call = outer != nullptr && it.at->role == format::name_role::line;
    while (outer != nullptr && !with_flops.contains(outer)) outer = caller_of(*outer);
    if (outer == nullptr && !is_line_of_call) continue;
    it.work = {}, it.advised_ns_with = {};
    for (operator_usage& usage : it.usage) usage.self_host_ns = usage.self_gpu_ns = 0;
  }
  return cells_;
}

}  // namespace kernlight::topics
