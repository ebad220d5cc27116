#include "text/figures.hpp"
#include "topics/compilations/listing.hpp"
#include "topics/roofline/headroom.hpp"

namespace kernlight::topics {
namespace {

void find_recompilations(const summary& all, finding_list& out) {
  struct repeats {
    u64 count = 0, ns = 0;
    std::map<std::pair<std::string, std::string>, u64> causes;
    const compilation_row* latest = nullptr;
  };
  std::set<std::string> tuned;
  for (const tuning_row& tuning : all.of<compilations>().tunings) {
    for (const trial_row& trial : tuning.trials) tuned.insert(trial.hash);
  }
  std::map<std::string, repeats> by_kernel;
  for (const compilation_row& row : all.of<compilations>().rows) {
    if (row.changes.empty() || !row.is_steady || tuned.contains(row.hash)) continue;
    repeats& its = by_kernel[row.name];
    ++its.count;
    its.ns += row.duration.value_or(0);
    its.latest = &row;
    for (const change& each : row.changes) ++its.causes[{each.what, each.name}];
  }
  for (const auto& [name, its] : by_kernel) {
    const auto& [cause, times] = *std::max_element(its.causes.begin(), its.causes.end(),
                                                   [](const auto& a, const auto& b) { return a.second < b.second; });
    if (times < 3) continue;
    // Compilations are recorded in all steps, and stakes are those of the traced ones.
    out.add({"recompilation", stats::scaled(its.ns, all.of<steps>().traced_share()),
             fmt::format("{} was compiled {} more times, {} of them for a new {} ({})", name, its.count, times,
                         cause.second, cause.first),
             cause.first == "constexpr"
                 ? fmt::format("Pass {} as a plain argument, or round it up to a power of two", cause.second)
                 : fmt::format("Keep {} the same between launches, or list it in do_not_specialize", cause.second),
             name, its.latest->scope, defined_at(all, its.latest->hash)});
  }
}

void find_repeated_tunings(const summary& all, finding_list& out) {
  std::map<std::string, std::map<std::string, const tuning_row*>> keys_of;
  for (const tuning_row& tuning : all.of<compilations>().tunings) {
    if (!tuning.cached && tuning.is_steady) keys_of[tuning.name][describe_members(tuning.key)] = &tuning;
  }
  for (const auto& [name, keys] : keys_of) {
    const kernel_row* kernel = all.of<kernels>().named(name);
    if (keys.size() < 4 || kernel == nullptr) continue;
    // Between two trials the autotuner clears the cache, which takes about this long.
    constexpr u64 clearing_ns = 50'000;
    out.add({"repeated_autotuning", kernel->triton.trials_ns + kernel->triton.trials * clearing_ns,
             fmt::format("{} was autotuned for {} different keys, such as {}, in {} trial launches", name, keys.size(),
                         keys.begin()->first, text::count(kernel->triton.trials)),
             "Round the sizes in the key to a few buckets, or keep the results with cache_results=True", name,
             kernel->slowest.path, defined_at(all, keys.begin()->second->trials.front().hash)});
  }
}

void find_misaligned(const summary& all, finding_list& out) {
  for (const auto& [row, ns] : launched_compilations(all, out.least_stake_ns)) {
    const value known = row->facts();
    std::string names;
    for (const auto& [name, parameter] : known["parameters"].members()) {
      if (parameter["type"].text().starts_with('*') && parameter["attributes"]["tt.divisibility"].is_null())
        names += (names.empty() ? "" : ", ") + name;
    }
    const kernel_row* kernel = all.of<kernels>().named(row->name);
    if (names.empty() || kernel == nullptr) continue;
    // A scale or an index that is read once does not matter.
    if (const triton_launches& its = kernel->triton;
        its.misaligned_bytes > 0 && its.misaligned_bytes < its.tensor_bytes / 10)
      continue;
    out.add({"misaligned_argument", std::min(ns, headroom_of(all, *kernel, relief::width).stake(ns / 4)),
             fmt::format(
                 "{} runs for {} without knowing {} to be aligned to 16 bytes, so those accesses are not vectorized",
                 row->name, text::duration(ns), names),
             "Start that tensor or slice at a multiple of 16 bytes", row->name, row->scope,
             defined_at(all, row->hash)});
  }
}

}  // namespace

std::optional<code::source_line> defined_at(const summary& all, const std::string& hash) {
  const python_source source(all, hash);
  const auto& functions = source.functions().items();
  if (functions.empty()) return std::nullopt;
  return code::source_line{functions[0]["file"].text(), functions[0]["line"].count().value_or(0)};
}

std::vector<std::pair<const compilation_row*, u64>> launched_compilations(const summary& all, u64 least_ns) {
  std::map<std::string, u64> times;
  for (const kernel_row& kernel : all.of<kernels>().rows) {
    const double steady = stats::ratio(kernel.advised_ns, kernel.total_ns() - kernel.triton.trials_ns);
    for (const auto& [hash, sums] : kernel.triton.time_and_count) times[hash] += stats::scaled(sums.first, steady);
  }
  std::vector<std::pair<const compilation_row*, u64>> launched;
  for (const compilation_row& row : all.of<compilations>().rows) {
    if (const auto time = times.extract(row.hash); !time.empty() && time.mapped() >= least_ns)
      launched.emplace_back(&row, time.mapped());
  }
  return launched;
}

void compilations::find(const question& asked, finding_list& out) {
  find_recompilations(asked.all, out);
  find_repeated_tunings(asked.all, out);
  find_misaligned(asked.all, out);
}

}  // namespace kernlight::topics
