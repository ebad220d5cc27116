#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

using ledger_cell = operator_ledger::cell;

double flops_in(const ledger_cell& from, operator_ledger::period when) {
  return from.work.flops * static_cast<double>(from.usage[when].runs);
}

operator_row row_of_cell(const ledger_cell& from, bool has_steps) {
  operator_row row{.bits = from.work.bits, .heaviest = program_place::of(*from.at)};
  row.usage.first = from.usage[operator_ledger::whole];
  row.flops.first = flops_in(from, operator_ledger::whole);
  if (has_steps) row.usage.second = from.usage[operator_ledger::advised];
  if (has_steps) row.flops.second = flops_in(from, operator_ledger::advised);
  const operator_usage& usage = from.usage[operator_ledger::advised];
  row.heaviest_ns = usage.gpu_ns > 0 ? usage.gpu_ns : usage.host_ns;
  return row;
}

module_usage share_of_cell(const ledger_cell& from, operator_ledger::period when) {
  module_usage part;
  (from.at->backward != nullptr ? part.backward_gpu_ns : part.forward_gpu_ns) = from.launched_ns[when];
  part.counters = from.launched[when];
  if (flops_in(from, when) > 0) part.flops[flops_metric(from.work.bits)] = flops_in(from, when);
  return part;
}

// A module that is run again for the backward pass is twice in a site.
void add_to_modules(const ledger_cell& from, bool has_steps, module_rows& into) {
  std::set<const module_rows::mapped_type*> charged;
  for (const stream::site* module = from.at->module; module != nullptr; module = module->parent->module) {
    if (module != from.at && from.launched_ns[operator_ledger::whole] == 0 && from.work.flops == 0) return;
    auto& row = into[{std::string(module->module_path()), std::string(module->module_class())}];
    if (!charged.insert(&row).second) continue;
    for (const auto when : {operator_ledger::whole, operator_ledger::advised}) {
      module_usage part = share_of_cell(from, when);
      if (module == from.at) part.calls = from.usage[when].calls;
      if (part.calls > 0) part.host_ns = from.usage[when].host_ns;
      if (when == operator_ledger::whole || has_steps)
        (when == operator_ledger::whole ? row.first : row.second) += part;
    }
  }
}

}  // namespace

void operator_row::operator+=(const operator_row& more) {
  usage.first += more.usage.first, usage.second += more.usage.second;
  flops.first += more.flops.first, flops.second += more.flops.second;
  bits = std::max(bits, more.bits);
  if (more.heaviest_ns > heaviest_ns || heaviest_ns == 0) heaviest = more.heaviest, heaviest_ns = more.heaviest_ns;
}

void module_usage::operator+=(const module_usage& more) {
  calls += more.calls, host_ns += more.host_ns;
  forward_gpu_ns += more.forward_gpu_ns, backward_gpu_ns += more.backward_gpu_ns;
  format::add_metrics(flops, more.flops);
  counters.add(more.counters);
}

void operators::begin_file(const stream::step_plan& plan, stream::context& in) {
  has_gpu = plan.has_gpu_work;
  reading_ = std::make_unique<meters>(meters{operator_ledger(in), chain_meter(in)});
}

void operators::end_file(stream::context& in) {
  using enum format::name_role;
  const std::unique_ptr<meters> done = std::move(reading_);
  const std::vector<ledger_cell>& cells = done->ledger.finish();
  const bool has_steps = in.steady.start != 0;
  for (const ledger_cell& each : cells) {
    add_to_modules(each, has_steps, by_module);
    const stream::site& at = *each.at;
    const bool is_used = each.usage[operator_ledger::whole].calls > 0 || each.usage[operator_ledger::whole].runs > 0;
    if (is_used && (at.role == op || at.role == backward || at.role == range)) {
      rows[{at.text.starts_with("ProfilerStep#") ? "ProfilerStep" : at.text, without_values(in.names[each.inputs].text),
            at.role}] += row_of_cell(each, has_steps);
    }
  }
  advise_on_matmuls(cells, in, advised);
  advise_on_fusions(cells, in, advised);
  done->chains.finish(advised);
}

void operators::merge(operators& part, const stream::placement& /*at*/) {
  has_gpu = has_gpu || part.has_gpu;
  for (const auto& [key, row] : part.rows) rows[key] += row;
  for (const auto& [key, row] : part.by_module) by_module[key].first += row.first, by_module[key].second += row.second;
  for (const auto& [key, row] : part.advised) advised[key] += row;
}

}  // namespace kernlight::topics
