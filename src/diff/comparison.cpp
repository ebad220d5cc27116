#include "diff/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "format/hash.hpp"
#include "stream/kernel_runs.hpp"
#include "topics/compilations/listing.hpp"

namespace kernlight::diff {
namespace {

using stats::distribution;
using topics::compilation_row;
using topics::kernel_row;
using topics::summary;

// Tools demangle with different spaces.
std::string without_spaces(std::string name) {
  std::erase(name, ' ');
  return name;
}

// Some of the values that each argument of each kernel had.
using argument_values = std::map<std::string, std::map<std::string, std::set<std::string>>>;

argument_values gather_arguments(const summary& side) {
  argument_values all;
  const auto& kernels = side.of<topics::kernels>().rows;
  if (std::none_of(kernels.begin(), kernels.end(), [](const kernel_row& row) { return row.triton.launches > 0; }))
    return all;
  constexpr std::size_t most_calls = 1U << 16, most_values = 4;
  std::set<u64> seen;
  for_each_run(side.inputs, "", {}, [&](const stream::kernel_run& run) {
    if (!run.call || run.call->is_trial() || seen.size() > most_calls) return;
    if (!seen.insert(format::hash(run.call->encoded_arguments) ^ format::hash(run.name)).second) return;
    const value arguments = run.call->arguments(false);
    for (const auto& [name, given] : arguments.members()) {
      std::set<std::string>& values = all[run.name][name];
      values.insert(describe(given));
      if (values.size() > most_values) values.erase(std::prev(values.end()));
    }
  });
  return all;
}

const compilation_row* main_compilation(const summary& from, const std::string& kernel) {
  return from.of<topics::compilations>().of_kernel(kernel).empty() ? nullptr : &choose_compilation(from, kernel, "");
}

void split_change(difference& row) {
  const double mean = stats::ratio(row.base.ns, row.base.count);
  const double more = static_cast<double>(row.now.count) - static_cast<double>(row.base.count);
  row.by_count_ns = row.base.count == 0 || row.now.count == 0 ? row.change_ns()
                                                              : std::llround(std::clamp(more * mean, -0x1p62, 0x1p62));
}

// Launches within a run are not independent, and runs differ by clock and temperature, hence the floor.
bool is_noise(const difference& row, const distribution* base, const distribution* now) {
  if (row.base.count != row.now.count) return false;
  double variance = 0;
  bool has_spread = true;
  for (const distribution* times : {base, now}) {
    const auto low = times != nullptr ? times->percentile(16) : std::nullopt;
    has_spread = has_spread && low && times->count() >= 5;
    if (has_spread)
      variance += std::pow(static_cast<double>(times->percentile(84).value_or(0) - low.value_or(0)) / 2, 2) *
                  static_cast<double>(times->count());
  }
  const double allowed =
      std::max(static_cast<double>(row.base.ns) * (has_spread ? 0.02 : 0.05), 3 * std::sqrt(variance));
  return std::abs(static_cast<double>(row.change_ns())) <= allowed;
}

class comparer {
 public:
  comparer(const summary& base, const summary& now, const std::string& filter)
      : base_(base), now_(now), choice_{now, filter}, arguments_{gather_arguments(base), gather_arguments(now)} {}

  comparison run() {
    std::map<std::string, std::array<const kernel_row*, 2>> kernels;
    for (const kernel_row* row : base_.of<topics::kernels>().select(choice_))
      kernels[without_spaces(row->name)][0] = row;
    for (const kernel_row* row : now_.of<topics::kernels>().select(choice_))
      kernels[without_spaces(row->name)][1] = row;
    for (const auto& [key, both] : kernels) add_kernel(both[0], both[1]);
    const auto lacks_transfers = [](const summary& from) {
      return std::any_of(from.files.begin(), from.files.end(),
                         [](const stream::file_facts& file) { return file.has_only_totals; });
    };
    if (choice_.filter.empty() && !lacks_transfers(base_) && !lacks_transfers(now_)) add_transfers();
    add_scopes({std::vector<std::size_t>(1), std::vector<std::size_t>(1)}, {}, choice_.filter.empty());
    for (auto* rows : {&out_.kernels, &out_.transfers, &out_.scopes}) rank(*rows);
    compare_per_step(base_, now_, choice_.filter, out_);
    out_.memory = compare_memory(base_, now_);
    out_.is_complete = base_.complete() && now_.complete();
    for (const summary* side : {&base_, &now_})
      std::ranges::move(topics::notices_for({*side}), std::back_inserter(out_.notices));
    return std::move(out_);
  }

 private:
  difference timed_row(const std::string& name, const distribution* base, const distribution* now) {
    const auto side_of = [](const distribution* times) {
      return times == nullptr ? difference::side() : difference::side{times->count(), times->total().value_or(0)};
    };
    difference row{.name = name, .base = side_of(base), .now = side_of(now)};
    split_change(row);
    row.is_noise = is_noise(row, base, now);
    out_.base_ns += row.base.ns;
    out_.now_ns += row.now.ns;
    return row;
  }

  void add_kernel(const kernel_row* base, const kernel_row* now) {
    difference row = timed_row((now != nullptr ? now : base)->name, base != nullptr ? &base->durations : nullptr,
                               now != nullptr ? &now->durations : nullptr);
    if (base != nullptr && now != nullptr) row.changes = changes_of(*base, *now);
    out_.kernels.push_back(std::move(row));
  }

  std::vector<std::string> changes_of(const kernel_row& base, const kernel_row& now) {
    std::vector<std::string> changes;
    std::set<std::string> named;
    const auto note = [&](const std::string& what, const std::string& from, const std::string& to) {
      if (from != to && named.insert(what).second) changes.push_back(fmt::format("{} {} -> {}", what, from, to));
    };
    for (const auto& [name, values] : arguments_[1][now.name]) {
      const auto& earlier = arguments_[0][base.name];
      if (earlier.contains(name))
        note(name, fmt::format("{}", fmt::join(earlier.at(name), " | ")), fmt::format("{}", fmt::join(values, " | ")));
    }
    const compilation_row *old = main_compilation(base_, base.name), *made = main_compilation(now_, now.name);
    if (old != nullptr && made != nullptr && old->hash != made->hash) {
      const std::vector<topics::change> found = changes_between(*old, *made);
      for (const topics::change& each : found) {
        if (each.what == "source" || each.what == "alignment" || !named.contains(each.name))
          changes.push_back(topics::describe_changes({each}));
      }
      if (found.empty()) changes.push_back(describe_changes(found));
      note("spills", std::to_string(topics::spills_of(old->facts()).value_or(0)),
           std::to_string(topics::spills_of(made->facts()).value_or(0)));
    }
    const format::kernel &a = base.slowest, &b = now.slowest;
    if (a.registers != 0 && b.registers != 0) {
      note("registers", std::to_string(a.registers), std::to_string(b.registers));
      // Of a kernel that runs in several shapes, the slowest launch may be another in each run.
      const auto is_even = [](const distribution& times) { return times.max() <= times.min().value_or(0) * 2; };
      if (!is_even(base.durations) || !is_even(now.durations)) return changes;
      note("grid", fmt::format("({}, {}, {})", a.grid_x, a.grid_y, a.grid_z),
           fmt::format("({}, {}, {})", b.grid_x, b.grid_y, b.grid_z));
      note("threads", std::to_string(a.block_x * a.block_y * a.block_z),
           std::to_string(b.block_x * b.block_y * b.block_z));
      note("shared bytes", std::to_string(a.static_shared_bytes + a.dynamic_shared_bytes),
           std::to_string(b.static_shared_bytes + b.dynamic_shared_bytes));
    }
    return changes;
  }

  void add_transfers() {
    std::map<std::string, std::array<const distribution*, 2>> transfers;
    for (const auto& [name, row] : base_.of<topics::transfers>().rows) transfers[name][0] = &row.durations;
    for (const auto& [name, row] : now_.of<topics::transfers>().rows) transfers[name][1] = &row.durations;
    for (const auto& [name, both] : transfers) out_.transfers.push_back(timed_row(name, both[0], both[1]));
  }

  using node_pair = std::array<std::vector<std::size_t>, 2>;

  static difference::side side_of(const summary& all, const std::vector<std::size_t>& nodes) {
    difference::side sum;
    for (const std::size_t node : nodes) {
      const topics::scope_row& row = all.of<topics::scopes>().rows[node];
      sum.count += row.count, sum.ns += row.gpu_ns;
      if (all.paths[node].is_scope) sum.host_ns = sum.host_ns.value_or(0) + row.host_ns;
    }
    return sum;
  }

  void add_scopes(const node_pair& parents, const std::vector<std::string>& above, bool passes) {
    std::map<std::string, node_pair> children;
    for (const std::size_t side : {0, 1}) {
      for (const std::size_t parent : parents[side]) {
        // Two traces seldom profile steps of the same numbers.
        for (const auto& [name, at] : (side == 0 ? base_ : now_).paths[parent].children)
          children[name.starts_with("ProfilerStep#") ? "ProfilerStep" : name][side].push_back(at);
      }
    }
    for (const auto& [name, both] : children) {
      difference row{.path = above, .base = side_of(base_, both[0]), .now = side_of(now_, both[1])};
      row.path.push_back(name);
      row.name = fmt::format("{}", fmt::join(row.path, "/"));
      judge_by_sums(row);
      add_scopes(both, row.path, passes || choice_.matches(name));
      if (passes || choice_.matches(name)) out_.scopes.push_back(std::move(row));
    }
  }

  const summary &base_, &now_;
  const topics::question choice_;
  std::array<argument_values, 2> arguments_;
  comparison out_;
};

}  // namespace

void judge_by_sums(difference& row) {
  // Some tools do not count scopes, and compiled modules are not called.
  const auto is_there = [](const difference::side& it) { return it.count > 0 || it.ns > 0; };
  difference counted = row;
  if (is_there(row.base) && is_there(row.now) && (row.base.count == 0 || row.now.count == 0))
    counted.base.count = counted.now.count = 1;
  split_change(counted);
  row.by_count_ns = counted.by_count_ns;
  row.is_noise = is_noise(counted, nullptr, nullptr) && is_there(row.base) == is_there(row.now);
}

void rank(std::vector<difference>& rows) {
  std::stable_sort(rows.begin(), rows.end(), [](const difference& a, const difference& b) {
    return std::pair(!a.is_noise, std::abs(static_cast<double>(a.change_ns()))) >
           std::pair(!b.is_noise, std::abs(static_cast<double>(b.change_ns())));
  });
}

comparison compare(const summary& base, const summary& now, const std::string& filter) {
  return comparer(base, now, filter).run();
}

}  // namespace kernlight::diff
