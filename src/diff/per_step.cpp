// Steps, operators and modules. They are compared in a mean steady step, if both sides have those.
#include "diff/comparison.hpp"

namespace kernlight::diff {
namespace {

using both_sums = std::map<std::string, std::array<difference::side, 2>>;

void add_to(difference::side& sum, u64 count, u64 ns, u64 host_ns) {
  sum.count += count, sum.ns += ns;
  sum.host_ns = sum.host_ns.value_or(0) + host_ns;
}

std::vector<difference> differences_of(const both_sums& sums, const std::array<u64, 2>& steps) {
  const auto in_a_step = [](difference::side sum, u64 count) {
    if (count == 0) return sum;
    return difference::side{(sum.count + count - 1) / count, sum.ns / count, sum.host_ns.value_or(0) / count};
  };
  std::vector<difference> rows;
  for (const auto& [name, both] : sums) {
    difference row{.name = name, .base = in_a_step(both[0], steps[0]), .now = in_a_step(both[1], steps[1])};
    if (row.base.ns == 0 && row.now.ns == 0) continue;
    judge_by_sums(row);
    rows.push_back(std::move(row));
  }
  rank(rows);
  return rows;
}

}  // namespace

void compare_per_step(const topics::summary& base, const topics::summary& now, const std::string& filter,
                      comparison& out) {
  const bool has_steps = base.steady_steps() > 0 && now.steady_steps() > 0;
  out.is_gpu_time = base.of<topics::operators>().has_gpu || now.of<topics::operators>().has_gpu;
  const topics::question choice{now, filter};
  both_sums parts, operators, modules;
  for (const std::size_t side : {0, 1}) {
    const topics::summary& all = side == 0 ? base : now;
    const topics::budget& spent = all.of<topics::steps>().spent;
    out.steps[side] = has_steps ? all.steady_steps() : 0;
    out.step_ns[side] = has_steps ? all.of<topics::steps>().wall_times().mean().value_or(0) : 0;
    for (std::size_t at = 0; has_steps && at < topics::part_count; ++at) {
      difference::side& sum = parts[std::string(name_of(static_cast<topics::part>(at)))][side];
      sum.count = 1, sum.ns += spent.ns[at];
    }
    for (const auto& [key, row] : all.of<topics::operators>().rows) {
      const topics::operator_usage& usage = has_steps ? row.usage.second : row.usage.first;
      if (choice.matches(key.name))
        add_to(operators[key.name][side], usage.runs, out.is_gpu_time ? usage.self_gpu_ns : usage.self_host_ns,
               usage.self_host_ns);
    }
    for (const auto& [key, both] : all.of<topics::operators>().by_module) {
      const topics::module_usage& usage = has_steps ? both.second : both.first;
      const std::string name = key.first.empty() ? key.second : stream::without_numbers(key.first);
      if (choice.matches(name))
        add_to(modules[name][side], usage.calls, out.is_gpu_time ? usage.gpu_ns() : usage.host_ns, usage.host_ns);
    }
  }
  out.budget = differences_of(parts, out.steps);
  // Without operators on one side, each would be new or gone.
  if (base.of<topics::operators>().rows.empty() || now.of<topics::operators>().rows.empty()) return;
  out.operators = differences_of(operators, out.steps);
  out.modules = differences_of(modules, out.steps);
}

}  // namespace kernlight::diff
