#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

std::pair<u64, u64> weigh_scope(const scope_row& row, sort_key key) {
  const u64 count = std::max<u64>(row.count, 1);
  switch (key) {
    case sort_key::total: return {row.gpu_ns, row.host_ns};
    case sort_key::count: return {row.count, row.gpu_ns};
    case sort_key::mean:
    case sort_key::max: return {row.gpu_ns / count, row.host_ns / count};
    default: return {};
  }
}

void walk(const stream::path_tree& tree, std::size_t node, const auto& before, const auto& visit) {
  std::vector<std::size_t> children;
  for (const auto& [name, child] : tree[node].children) children.push_back(child);
  std::stable_sort(children.begin(), children.end(), before);
  for (const std::size_t child : children) {
    visit(child);
    walk(tree, child, before, visit);
  }
}

// The root stands for what lies outside any scope.
void fill_scope(const summary& all, std::size_t at, report::row& out) {
  const stream::path_tree::node& node = all.paths[at];
  const scope_row& row = all.of<scopes>().rows[at];
  const u64 gpu_ns = at == 0 ? row.self_gpu_ns : row.gpu_ns, all_ns = all.of<scopes>().whole().gpu_ns;
  const auto steps = all.paths.steps(at);
  out.add("path", format::list_of(steps)).add("count", row.count).add("unfinished", row.unfinished);
  out.add("host_ns", node.is_scope ? row.host_ns : value()).add("gpu_ns", gpu_ns).add("self_gpu_ns", row.self_gpu_ns);
  out.add("gpu_idle_ns", all.of<devices>().idle_ns[at]).add("kernels", at == 0 ? row.self_kernels : row.kernels);
  out.add("metrics", report::numbers(row.metrics)).add("inclusive_metrics", report::numbers(row.inclusive_metrics));
  add_rates(out, rates_of(all, row.metrics, row.gpu_ns));
  out.show("share", stats::share(gpu_ns, all_ns)).show("timed_ns", all_ns == 0 ? value() : gpu_ns);
  out.show("counted", node.is_scope || node.is_operation ? row.count : value());
  out.show("step", at == 0 ? "(outside any scope)" : node.name);
  if (at == 0) return;
  const std::string described = format::describe_metrics(row.metrics);
  out.show("name", all.paths.joined(at)).show("metrics", described).show("depth", steps.size() - 1);
  out.show("remark", (described.empty() ? "" : "  [" + described + "]") +
                         (row.unfinished == 0 ? "" : fmt::format("  ({} still open)", row.unfinished)));
}

}  // namespace

void scope_row::operator+=(const scope_row& part) {
  for (const auto sum : {&scope_row::count, &scope_row::unfinished, &scope_row::host_ns, &scope_row::self_gpu_ns,
                         &scope_row::self_kernels}) {
    this->*sum += part.*sum;
  }
  format::add_metrics(metrics, part.metrics);
}

void scopes::read(const format::scope& scope, stream::context& in) {
  scope_row& row = rows[in.node_of.of_scope(scope.path)];
  ++row.count;
  row.host_ns += scope.duration;
  if ((scope.flags & format::scope::unfinished) != 0) ++row.unfinished;
}

void scopes::read(const format::metric& metric, stream::context& in) {
  format::add_metric(rows[in.node_of.of_scope(metric.path)].metrics, in.names[metric.name].text, in.value_of(metric));
}

void scopes::finish(const summary& all) {
  for (std::size_t at = all.paths.size(); at-- > 0;) {
    scope_row& row = rows[at];
    row.gpu_ns += row.self_gpu_ns;
    row.kernels += row.self_kernels;
    format::add_metrics(row.inclusive_metrics, row.metrics);
    if (at == 0) break;
    scope_row& parent = rows[all.paths[at].parent];
    parent.gpu_ns += row.gpu_ns;
    parent.kernels += row.kernels;
    for (const auto& [metric, amount] : row.inclusive_metrics) {
      if (format::is_summed(metric, amount) && !format::is_exclusive(metric))
        format::add_metric(parent.inclusive_metrics, metric, amount);
    }
  }
}

std::vector<std::size_t> scopes::select(const question& asked, std::size_t most, bool with_ancestors,
                                        std::size_t* beyond_top) const {
  const stream::path_tree& tree = asked.all.paths;
  const auto before = [&](std::size_t a, std::size_t b) {
    const auto of_a = weigh_scope(rows[a], asked.sort), of_b = weigh_scope(rows[b], asked.sort);
    return std::tie(of_b, tree[a].name) < std::tie(of_a, tree[b].name);
  };
  std::vector<bool> passes(tree.size()), shown(tree.size());
  std::vector<std::size_t> ranked, chosen;
  for (std::size_t node = 1; node < tree.size(); ++node) {
    passes[node] = passes[tree[node].parent] || asked.matches(tree[node].name);
    if (passes[node]) ranked.push_back(node);
  }
  std::stable_sort(ranked.begin(), ranked.end(), before);
  keep_first(ranked, most);
  for (std::size_t node : ranked) {
    shown[node] = true;
    while (with_ancestors && node != 0) shown[node = tree[node].parent] = true;
  }
  walk(tree, 0, before, [&](std::size_t node) {
    if (shown[node]) chosen.push_back(node);
    if (passes[node] && !shown[node] && beyond_top != nullptr) ++*beyond_top;
  });
  return chosen;
}

void scopes::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  std::size_t beyond = 0;
  std::vector<std::size_t> chosen = select(asked, asked.most(40), asked.is_brief, &beyond);
  if (asked.is_brief && !chosen.empty() && whole().self_gpu_ns > 0 && asked.filter.empty()) chosen.push_back(0);
  into.add({name, "scope", "Scopes", "GPU=timed_ns|share|kernels|count=counted|host=host_ns|scope=step",
            report::rows_of(chosen, std::bind_front(fill_scope, std::cref(asked.all))), beyond});
}

}  // namespace kernlight::topics
