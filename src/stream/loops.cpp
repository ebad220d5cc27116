#include "stream/loops.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace kernlight::stream {

// The stretch in which a kernel comes again after about the same number of launches.
struct loop_finder::rhythm {
  static std::optional<rhythm> of(u64 key, const kind& kernel) {
    constexpr std::size_t least_rounds = 4;
    std::span all(kernel.sightings);
    if (all.size() < least_rounds) return std::nullopt;
    std::vector<u64> gaps;
    for (std::size_t at = 1; at < all.size(); ++at) gaps.push_back(all[at].launch - all[at - 1].launch);
    const auto middle = gaps.begin() + std::ssize(gaps) / 2;
    std::ranges::nth_element(gaps, middle);
    const u64 period = *middle;
    const auto is_regular = [&](u64 gap) { return std::max(gap, period) - std::min(gap, period) <= period / 8; };
    while (all.size() > 1 && !is_regular(all[1].launch - all[0].launch)) all = all.subspan(1);
    while (all.size() > 1 && !is_regular(all.back().launch - all[all.size() - 2].launch))
      all = all.first(all.size() - 1);
    const auto regular = static_cast<std::size_t>(std::ranges::count_if(gaps, is_regular));
    if (all.size() < least_rounds || 4 * regular < 3 * (all.size() - 1)) return std::nullopt;
    return rhythm{key, all, period, kernel.own_ns, kernel.is_in_graph};
  }
  [[nodiscard]] u64 gpu_ns() const { return sightings.back().gpu_ns_before - sightings.front().gpu_ns_before; }

  u64 key;
  std::span<const sighting> sightings;
  u64 period, own_ns;
  bool is_in_graph;
};

loop_finder::kind& loop_finder::kind_of(u64 key) {
  auto* found = previous_ != nullptr ? previous_->follower : nullptr;
  if (found == nullptr || found->first != key) [[unlikely]] {
    found = &*kinds_.try_emplace(key).first;
    if (previous_ != nullptr) previous_->follower = found;
  }
  return *(previous_ = &found->second);
}

void loop_finder::add(const format::kernel& kernel, u64 launched_at, bool is_trial) {
  if (is_full()) return;
  ++seen_;
  if (is_trial) {
    // Before each trial, an autotuner clears the cache with a kernel.
    if (kind* clearing = std::exchange(latest_, nullptr)) clearing->sightings.pop_back();
    return;
  }
  kind& its = kind_of(key_of(kernel));
  its.is_in_graph = kernel.graph != 0;
  latest_ =
      kernel.launch != 0 && (its.sightings.empty() || kernel.launch > its.sightings.back().launch) ? &its : nullptr;
  if (latest_ != nullptr) its.sightings.push_back({kernel.launch, launched_at, gpu_ns_});
  gpu_ns_ += kernel.duration;
  its.own_ns += kernel.duration;
}

std::optional<loop_finder::anchor> loop_finder::find() const {
  std::vector<rhythm> all;
  u64 most_ns = 0;
  for (const auto& [key, kernel] : kinds_) {
    if (const auto found = rhythm::of(key, kernel)) all.push_back(*found), most_ns = std::max(most_ns, found->gpu_ns());
  }
  std::map<u64, std::vector<const rhythm*>> by_period;
  for (const rhythm& each : all) {
    if (each.gpu_ns() >= most_ns / 2) by_period[each.period].push_back(&each);
  }
  // Layers repeat within a step, and steps between two lines of a log. A step has several kernels of its own, such as
  // those of the embedding and the loss, or a heavy one. The log has a few light ones.
  const std::vector<const rhythm*>* best = nullptr;
  for (const auto& [period, members] : by_period) {
    const bool is_heavy = std::ranges::any_of(members, [&](const rhythm* each) { return each->own_ns > most_ns / 4; });
    if (best == nullptr || members.size() >= 3 || members.size() > best->size() || is_heavy) best = &members;
  }
  if (best == nullptr) return std::nullopt;
  const rhythm& last = **std::ranges::max_element(*best, {}, [](const rhythm* each) {
    return std::pair(each->sightings.size(), each->sightings.back().gpu_ns_before);
  });
  // One kernel over and over makes no steps. Nor does a loop that is a small part of the run.
  const u64 after_ns = gpu_ns_ - last.sightings.back().gpu_ns_before;
  if ((last.period == 1 && !last.is_in_graph) || after_ns > last.gpu_ns() / 2 || last.gpu_ns() < gpu_ns_ / 10)
    return std::nullopt;
  anchor found{last.key};
  for (const sighting& each : last.sightings) found.times.push_back(each.time);
  return found;
}

}  // namespace kernlight::stream
