#include "topics/steps/sweep.hpp"

#include <algorithm>

#include "topics/overhead/costs.hpp"

namespace kernlight::topics {
namespace {

u64 take_from(u64& store, u64 wanted) {
  const u64 taken = std::min(store, wanted);
  store -= taken;
  return taken;
}

}  // namespace

void sweep::add(const span& given) {
  constexpr std::size_t most_spans = 1U << 20;
  if (coming_.size() < most_spans) coming_.push(given);
}

void sweep::add_end(u64 time) {
  ends_.insert(std::ranges::upper_bound(ends_, time), time);
  if (has_gpu_ || ends_.size() < most_held) return;
  retire(works_.size());
  while (ends_.size() > most_held / 2) close_step(never, nullptr);
}

budget sweep::finish() {
  retire(works_.size());
  while (!ends_.empty()) close_step(never, nullptr);
  advance(busy_until_, nullptr);
  return step_;
}

void sweep::retire(std::size_t count) {
  const auto fresh = works_.begin() + static_cast<std::ptrdiff_t>(sorted_);
  if (!std::ranges::is_sorted(works_, {}, &work::start)) {
    std::ranges::sort(fresh, works_.end(), {}, &work::start);
    std::ranges::inplace_merge(works_, fresh, {}, &work::start);
  }
  for (std::size_t at = 0; at < count; ++at) take(works_[at]);
  works_.erase(works_.begin(), works_.begin() + static_cast<std::ptrdiff_t>(count));
  sorted_ = works_.size();
}

void sweep::take(const work& next) {
  if (now_ == 0) now_ = next.start;
  recording_ns_ += next.recording_ns;
  if (next.replayed != 0 && std::exchange(replay_launched_, next.launched) != next.launched)
    replay_ns_ = next.replayed * per_replayed_kernel_ns;
  while (!ends_.empty() && ends_.front() < (next.launched == never ? next.start : next.launched))
    close_step(next.start, &next);
  advance(next.start, &next);
  recording_ns_ += std::exchange(replay_ns_, 0);
  u64& until = until_[static_cast<std::size_t>(next.kind)];
  if (next.kind == part::communication && next.end > until) communicating_at_ = next.site;
  until = std::max(until, next.end);
  busy_until_ = std::max(busy_until_, next.end);
}

void sweep::close_step(u64 latest, const work* next) {
  if (now_ == 0) now_ = ends_.front();
  advance(std::min(latest, std::max(ends_.front(), busy_until_)), next);
  to_.on_step(ends_.front(), now_, std::exchange(step_, {}));
  ends_.pop_front();
  recording_ns_ = next != nullptr ? next->recording_ns : 0;
  if (++lead_.steps_ago > 1) lead_.for_launches = lead_.for_all = 0;
}

void sweep::advance(u64 until, const work* next) {
  for (std::size_t kind = 0; kind < until_.size(); ++kind) {
    const u64 end = std::min(until, until_[kind]);
    if (end <= now_) continue;
    if (static_cast<part>(kind) == part::communication)
      to_.on_idle({part::communication, communicating_at_, 0, end - now_, 0});
    step_.ns[kind] += end - std::exchange(now_, end);
  }
  if (now_ < until) on_gap_ ? charge_and_tell_gap(until, next) : charge_gap(until, next);
}

void sweep::charge_and_tell_gap(u64 until, const work* next) {
  const u64 start = now_;
  const budget before = std::exchange(step_, {});
  charge_gap(until, next);
  step_[part::paused] = until - start - std::min(until - start, step_.total());
  on_gap_(start, until, static_cast<part>(std::ranges::max_element(step_.ns) - step_.ns.begin()));
  step_[part::paused] = 0;
  step_ += before;
}

void sweep::charge_gap(u64 until, const work* next) {
  if (next == nullptr || !has_gpu_) return charge_host(until, next);
  const bool is_known = next->launched != never;
  if (is_known && !next->starts_late) follow_clocks(*next);
  if (is_known && replay_ns_ != 0) charge_replay(until, *next);
  const bool was_late = is_known && next->launched + latency_ns_ > busy_until_;
  if (was_late)
    charge_host(next->starts_late && next->kind != part::copies ? until : std::min(until, next->launched + latency_ns_),
                next);
  step_[!is_known ? part::other : was_late && next->kind == part::copies ? part::copies : part::queued] += until - now_;
  now_ = until;
}

// CUPTI sets the GPU's clock against the host's only every few seconds, and they drift apart meanwhile. The quickest
// recent launch shows by how much.
void sweep::follow_clocks(const work& after_gap) {
  constexpr u64 most_latency_ns = 120'000, ns_to_drift_one = 20'000;
  if (latency_at_ == 0) latency_at_ = after_gap.start;
  const u64 drift = (after_gap.start - std::min(after_gap.start, latency_at_)) / ns_to_drift_one;
  latency_at_ += drift * ns_to_drift_one;
  const u64 seen = after_gap.start - std::min(after_gap.start, after_gap.launched) + least_latency_ns / 2;
  latency_ns_ = std::clamp(std::min(latency_ns_ + drift, seen), least_latency_ns, most_latency_ns);
}

// CUPTI goes through a graph's kernels within the call that launches it. Hosts differ in speed by a factor of two.
void sweep::charge_replay(u64 until, const work& first) {
  const u64 unrecorded = first.launched + latency_ns_;
  charge_host(std::min(until, unrecorded), &first);
  const u64 end = std::min(until, unrecorded + 2 * per_replayed_kernel_ns * first.replayed);
  if (end <= now_) return;
  take_from(replay_ns_, end - now_);
  step_[part::recording] += end - std::exchange(now_, end);
}

void sweep::charge_host(u64 until, const work* next) {
  constexpr std::size_t most_at_once = 256;
  for (; !coming_.empty() && coming_.top().start < until; coming_.pop()) {
    if (coming_.top().end + latency_ns_ > now_ && current_.size() < most_at_once) current_.push_back(coming_.top());
  }
  while (now_ < until) {
    const span* cause = nullptr;
    u64 end = until;
    for (const span& each : current_) {
      // A collection holds Python's lock against all threads.
      const bool holds_all = each.kind == part::paused || each.kind == part::garbage_collection;
      if (!holds_all && next != nullptr && each.thread != next->thread) continue;
      if (each.start > now_) {
        end = std::min(end, each.start);
        continue;
      }
      if (each.kind == part::synchronization && each.end + latency_ns_ > now_) note_synchronization(each);
      // Of two of a kind, the inner.
      if (each.end > now_ &&
          (cause == nullptr || std::tie(each.kind, cause->start) < std::tie(cause->kind, each.start)))
        cause = &each;
    }
    if (cause != nullptr) end = std::min(end, cause->end);
    const u64 ns = end - std::exchange(now_, end);
    if (cause == nullptr) {
      charge_late_launch(ns, next != nullptr ? next->site : 0, 0);
    } else if (cause->kind == part::launching) {
      charge_late_launch(ns, cause->site, cause->name);
    } else if (cause->kind != part::paused) {
      add_idle({cause->kind, cause->site, cause->name, ns, cause->kind == part::synchronization ? ns : 0});
      if (cause->kind == part::data && lead_.for_all > 0)
        add_idle({part::synchronization, lead_.site, lead_.name, 0, take_from(lead_.for_all, ns)});
    }
  }
  std::erase_if(current_, [&](const span& each) { return each.end + latency_ns_ <= now_; });
}

// It has emptied the GPU's queue. The host was ahead by as long as it waited for that.
void sweep::note_synchronization(const span& wait) {
  if (wait.end <= lead_.end) return;
  lead_.end = wait.end;
  const u64 waited = std::min(wait.end, busy_until_) - std::min({wait.start, wait.end, busy_until_});
  recording_ns_ -= std::min(recording_ns_, waited);
  if (waited > lead_.for_launches) lead_ = {wait.site, wait.name, wait.end, waited, waited};
}

void sweep::charge_late_launch(u64 ns, u32 site, u32 name) {
  if (!has_gpu_) return add_idle({part::other, site, 0, ns, 0});
  const u64 own = take_from(recording_ns_, ns), hidden = take_from(lead_.for_launches, ns - own);
  step_[part::recording] += own;
  if (hidden > 0) add_idle({part::synchronization, lead_.site, lead_.name, hidden, take_from(lead_.for_all, hidden)});
  if (ns > own + hidden) add_idle({part::launching, site, name, ns - own - hidden, 0});
}

void sweep::add_idle(const charge& made) {
  step_[made.kind] += made.ns;
  to_.on_idle(made);
}

}  // namespace kernlight::topics
