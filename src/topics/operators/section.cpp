#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t usual_operators = 12;

// What a table's figures are of: the whole run, or a mean steady step.
struct table_basis {
  explicit table_basis(const question& asked)
      : all(asked.all),
        steps(asked.ranks_steady_steps() ? all.steady_steps() : 0),
        has_gpu(all.of<operators>().has_gpu) {}

  [[nodiscard]] const auto& pick(const auto& both) const { return steps > 0 ? both.second : both.first; }
  [[nodiscard]] u64 each(u64 sum) const { return sum / std::max<u64>(steps, 1); }
  [[nodiscard]] value times(u64 count) const {
    return report::number(std::round(100 * stats::ratio(count, std::max<u64>(steps, 1))) / 100);
  }
  [[nodiscard]] value on_gpu(u64 ns) const { return has_gpu ? ns : value(); }
  [[nodiscard]] std::string title(std::string_view what) const {
    return fmt::format("{}{}", what, steps > 0 ? ", in a mean step" : "");
  }
  [[nodiscard]] value share_of_peak(const format::metric_map& flops, u64 gpu_ns) const {
    return report::number(rates_of(all, flops, gpu_ns).value_or(rate_row()).share_of_peak_flops);
  }

  [[nodiscard]] std::string_view columns_of_counters() const {
    return all.of<roofline>().sampled_ns > 0 ? counter_columns : "";
  }

  const summary& all;
  u64 steps;
  bool has_gpu;
};

std::pair<u64, u64> weight_of(u64 gpu_ns, u64 host_ns, u64 count, sort_key key) {
  switch (key) {
    case sort_key::name: return {};
    case sort_key::count: return {count, gpu_ns};
    case sort_key::mean: return {gpu_ns / std::max<u64>(count, 1), host_ns / std::max<u64>(count, 1)};
    default: return {gpu_ns, host_ns};
  }
}

value share_for(const table_basis& basis, u64 bits, double flops, u64 gpu_ns) {
  return flops > 0 ? basis.share_of_peak({{flops_metric(bits), flops}}, gpu_ns) : value();
}

void fill_operator(const table_basis& basis, const std::pair<const operator_key, operator_row>* entry,
                   report::row& out) {
  const auto& [key, row] = *entry;
  const operator_usage &whole = row.usage.first, &shown = basis.pick(row.usage);
  const std::vector<operand> inputs = operands_of(key.inputs);
  const program_place& place = row.heaviest;
  out.add("name", key.name);
  out.add("kind", key.role == format::name_role::op      ? "operator"
                  : key.role == format::name_role::range ? "range"
                                                         : "backward");
  out.add("shapes", shapes_of(inputs))
      .add("dtypes", dtypes_of(inputs))
      .add("count", whole.calls)
      .add("runs", whole.runs);
  const auto on_host = [&](const value& ns) { return whole.calls + whole.host_ns > 0 ? ns : value(); };
  out.add("host_ns", on_host(whole.host_ns)).add("self_host_ns", on_host(whole.self_host_ns));
  out.add("gpu_ns", basis.on_gpu(whole.gpu_ns)).add("self_gpu_ns", basis.on_gpu(whole.self_gpu_ns));
  out.add("kernels", whole.kernels).add("flops", report::number(row.flops.first));
  out.add("share_of_peak", share_for(basis, row.bits, row.flops.first, whole.gpu_ns));
  out.add("module", unless_empty(place.module)).add("backward_of", unless_empty(place.backward_of));
  out.add("file", unless_empty(place.file)).add("line", place.file.empty() ? value() : place.line);

  const std::string tensors = describe_tensors(inputs), where = place.label();
  out.show("details", tensors).show("source", where);
  const double least_bytes = whole.counters.empty() ? 0 : least_bytes_of(key.name, key.inputs);
  add_counters(out, {whole.counters, static_cast<double>(whole.gpu_ns), least_bytes * static_cast<double>(whole.runs)});
  const u64 shown_ns = basis.each(shown.self_gpu_ns);
  const double shown_runs = static_cast<double>(shown.runs) * stats::ratio(shown_ns, shown.gpu_ns);
  const std::string traffic =
      show_counters(out, {shown.counters, static_cast<double>(shown_ns), least_bytes * shown_runs});
  out.show("remark",
           fmt::format("{}{}{}{}{}", tensors.empty() ? "" : " ", tensors, traffic, where.empty() ? "" : "  ", where));
  if (basis.steps == 0) return void(out.show("ran", whole.runs));
  out.show("ran", basis.times(shown.runs)).show("self_host_ns", on_host(basis.each(shown.self_host_ns)));
  out.show("self_gpu_ns", shown_ns);
  out.show("share_of_peak", share_for(basis, row.bits, row.flops.second, shown.gpu_ns));
}

using module_entry = std::pair<module_key, module_usage>;

void fill_module(const table_basis& basis, const module_entry& entry, report::row& out) {
  const auto& [path, kind] = entry.first;
  const module_usage& usage = entry.second;
  double flops = 0;
  for (const auto& each : usage.flops) flops += format::as_real(each.second);
  out.add("path", path).add("class", kind).add("count", usage.calls);
  out.add("host_ns", usage.calls > 0 ? basis.each(usage.host_ns) : value());
  out.add("forward_gpu_ns", basis.on_gpu(basis.each(usage.forward_gpu_ns)));
  out.add("backward_gpu_ns", basis.on_gpu(basis.each(usage.backward_gpu_ns)));
  out.add("flops", report::number(flops)).add("share_of_peak", basis.share_of_peak(usage.flops, usage.gpu_ns()));
  out.show("name", path.empty() ? kind : path).show("details", kind).show("ran", basis.times(usage.calls));
  out.show("gpu_ns", basis.on_gpu(basis.each(usage.gpu_ns())));
  const counted_time time{usage.counters, static_cast<double>(basis.each(usage.gpu_ns()))};
  const std::string left_out = show_counters(add_counters(out, time), time);
  out.show("remark", (path.empty() || kind.empty() ? "" : "  " + kind) + left_out);
}

}  // namespace

void operators::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  const table_basis basis(asked);
  std::vector<const decltype(rows)::value_type*> chosen;
  for (const auto& each : rows) {
    const operator_usage& usage = basis.pick(each.second.usage);
    const bool has_time = (has_gpu ? usage.self_gpu_ns : usage.self_host_ns) > 0;
    if (asked.matches(each.first.name) && (has_time || !asked.is_brief || !asked.filter.empty()))
      chosen.push_back(&each);
  }
  std::ranges::stable_sort(chosen, std::greater(), [&](const auto* each) {
    const operator_usage& usage = basis.pick(each->second.usage);
    return weight_of(usage.self_gpu_ns, usage.self_host_ns, usage.runs, asked.sort);
  });
  const std::size_t beyond = keep_first(chosen, asked.most(usual_operators));
  into.add({name, "operator", basis.title("Operators, less those within them"),
            has_gpu ? fmt::format("GPU=self_gpu_ns|of peak=share_of_peak|{}host=self_host_ns|count=ran|operator=name",
                                  basis.columns_of_counters())
                    : "host=self_host_ns|count=ran|operator=name",
            report::rows_of(std::move(chosen), std::bind_front(fill_operator, basis)), beyond});
}

void modules::describe(const question& asked, report::section& into) {
  if (asked.is_narrow()) return;
  const table_basis basis(asked);
  std::map<module_key, module_usage> sums;
  for (const auto& [key, both] : asked.all.of<operators>().by_module) {
    const module_usage& usage = basis.pick(both);
    if ((asked.matches(key.first) || asked.matches(key.second)) &&
        usage.calls + usage.gpu_ns() + usage.flops.size() > 0)
      sums[asked.is_brief && asked.filter.empty() ? module_key(stream::without_numbers(key.first), key.second) : key] +=
          usage;
  }
  std::vector<module_entry> chosen(sums.begin(), sums.end());
  std::ranges::stable_sort(chosen, std::greater(), [&](const module_entry& each) {
    return weight_of(each.second.gpu_ns(), each.second.host_ns, each.second.calls, asked.sort);
  });
  const std::size_t beyond = keep_first(chosen, asked.most(usual_operators));
  into.add({name, "module", basis.title("Modules, with those within them"),
            basis.has_gpu ? fmt::format("forward=forward_gpu_ns|backward=backward_gpu_ns|of "
                                        "peak=share_of_peak|{}host=host_ns|calls=ran|module=name",
                                        basis.columns_of_counters())
                          : "host=host_ns|calls=ran|module=name",
            report::rows_of(std::move(chosen), std::bind_front(fill_module, basis)), beyond});
}

}  // namespace kernlight::topics
