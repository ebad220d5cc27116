#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {

devices::meters& devices::begin(stream::context& in) {
  const auto blame = [this, &in](const std::vector<stats::busy_time::interval>& gaps) {
    std::vector<idle_time::occurrence> still_open;
    still_open.reserve(in.open_scopes.size());
    for (const auto& [thread, path, start] : in.open_scopes)
      still_open.push_back({thread, start, ~u64{0}, in.node_of(path)});
    meters_->idle.blame(gaps, still_open);
  };
  meters_ = std::make_unique<meters>(meters{idle_time(idle_ns, steady_idle_ns, in.steady), usage_meter(blame)});
  return *meters_;
}

void devices::end_file(stream::context& in) {
  by_file = {meter(in).usage.finish()};
  for (const auto& [id, each] : by_file[0]) in.facts.devices[id];  // also those that the file does not describe
  meters_ = nullptr;
}

void devices::merge(devices& part, const stream::placement& at) {
  part.by_file.resize(1);
  by_file.push_back(std::move(part.by_file[0]));
  idle_ns.merge(part.idle_ns, at.nodes);
  steady_idle_ns.merge(part.steady_idle_ns, at.nodes);
}

device_usage devices::usage(std::size_t file, u64 device) const {
  const auto found = by_file[file].find(device);
  return found == by_file[file].end() ? device_usage() : found->second;
}

u64 devices::sum(u64 device_usage::* part) const {
  u64 total = 0;
  for (const auto& file : by_file) {
    for (const auto& [id, each] : file) total += each.*part;
  }
  return total;
}

namespace {

finding slow_operator(const host_place& place, u64 idle_ns, u64 all_ns) {
  const bool is_cudnn = place.what.find("cudnn") != std::string::npos;
  return {.rule = "idle_gpu",
          .stake_ns = idle_ns,
          .evidence = fmt::format("The GPU waits while the host is within {}, for {} of the time", place.what,
                                  text::percent(idle_ns, all_ns)),
          .next_step = !is_cudnn ? "If its tensors are on the CPU, move them to the GPU, or that work out of the loop"
                       : place.what.find("attention") != std::string::npos
                           ? "cuDNN makes a plan for each new shape. Pad to a few shapes, or call "
                             "torch.backends.cuda.enable_cudnn_sdp(False)"
                           : "cuDNN makes a plan for each new shape. Pad to a few shapes",
          .line = place.source()};
}

}  // namespace

void devices::find(const question& asked, finding_list& out) const {
  const stream::path_tree& paths = asked.all.paths;
  const steps& found = asked.all.of<steps>();
  const u64 idle = found.spent[part::launching], span = found.spent.total();
  if (found.long_late_ns < std::max<u64>(2'000'000, (span - (idle - found.long_late_ns)) / 4)) return;
  // A scope's time less that of the scopes within it. States and stacks have none of their own.
  std::vector<u64> within(paths.size());
  std::size_t worst = 0;
  u64 most = 0;
  for (std::size_t at = paths.size(); at-- > 0;) {
    const u64 own = steady_idle_ns[at] - std::min(steady_idle_ns[at], within[at]);
    within[paths[at].parent] += std::max(steady_idle_ns[at], within[at]);
    if (own > most) std::tie(worst, most) = std::pair(at, own);
  }
  // With operators, the line that launched after the gaps.
  const auto places = found.places_of(part::launching);
  const bool has_cause = !places.empty() && places[0].second.ns > idle / 3;
  if (has_cause && places[0].first.is_within_operator)
    return out.add(slow_operator(places[0].first, places[0].second.ns, span));
  const bool has_place = has_cause && !places[0].first.file.empty();
  const char* next_step =
      "Move that scope's host work to another thread or out of the loop, or queue GPU work before it";
  if (worst == 0) next_step = "Put kernlight.scope around the host's steps, to learn which one it waits for";
  if (has_place) next_step = "Move the host work before that line to another thread or out of the loop";
  if (found.stalled_ns < idle / 2 ||
      (!has_place && most < asked.all.of<scopes>().rows[worst].kernels * longest_launch_ns))
    next_step = "The host is slower than the GPU: launch more at once, with CUDA graphs, fusion or larger batches";
  out.add({.rule = "idle_gpu",
           .stake_ns = idle,
           .evidence = fmt::format(
               "The GPU waits for the host for {} of the time{}", text::percent(idle, span),
               worst == 0 ? "" : fmt::format(", {} of that in one scope", text::percent(most, steady_idle_ns[0]))),
           .next_step = next_step,
           .scope = worst,
           .line = has_place ? places[0].first.source() : found.main_line_of(part::launching)});
}

}  // namespace kernlight::topics
