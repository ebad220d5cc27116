#include "topics/steps/meter.hpp"

#include "stats/busy_time.hpp"
#include "stream/loops.hpp"

namespace kernlight::topics {
namespace {

// What recording costs the host, by docs/performance.md.
constexpr u64 per_launch_ns = 2'500, per_replayed_kernel_ns = 400;
constexpr u64 per_own_operator_ns = 1'200, per_foreign_operator_ns = 4'400;

// In place of a name, for a late launch: the host was within the operator of that site.
constexpr sweep::u32 within_operator = 1;

sweep::u32 narrow(u64 id) { return static_cast<sweep::u32>(id); }

part part_of(format::wait_cause cause) {
  switch (cause) {
    case format::wait_cause::synchronization: return part::synchronization;
    case format::wait_cause::garbage_collection: return part::garbage_collection;
    case format::wait_cause::compilation: return part::compilation;
    case format::wait_cause::allocation: return part::allocation;
    default: return part::other;
  }
}

}  // namespace

step_meter::step_meter(const stream::step_plan& plan, stream::context& in)
    : plan_(plan),
      in_(in),
      has_steady_(plan.steady.start != 0),
      before_first_(plan.first_start != 0 ? 1 : 0),
      leading_(before_first_ + plan.warm_up),
      sweep_(plan.has_gpu_work, {[this](const sweep::charge& made) { on_idle(made); },
                                 [this](u64 end, const budget& spent) { on_step(end, spent); }}) {
  if (before_first_ != 0) sweep_.add_end(plan.first_start - 1);
}

void step_meter::add(const stream::step_end& end) {
  if (plan_.has(end)) sweep_.add_end(end.time);
}

void step_meter::add(const format::operator_call& call) {
  const stream::site& at = in_.sites[call.site];
  ++operators_;
  if (const auto end = landmarks_.of(call, in_)) add(*end);
  if (at.loader == &at) add_span(part::data, call.thread, call.site, 0, call.start, call.duration);
  if (plan_.has_gpu_work && call.duration > longest_launch_ns && at.op == &at && at.is_in_aten())
    add_span(part::launching, call.thread, call.site, within_operator, call.start, call.duration);
  if (!plan_.has_gpu_work && has_steady_ && at.loader == nullptr && (at.outermost_op == &at || at.backward == &at)) {
    sweep_.add(sweep::work{call.start, call.start + call.duration, call.start, narrow(call.thread), narrow(call.site),
                           0, part::compute, false});
  }
}

void step_meter::add(const format::host_wait& wait) {
  const part kind = in_.is_tuning ? part::compilation : part_of(wait.cause);
  add_span(kind, wait.thread, wait.site, wait.name, wait.start, wait.duration);
  if (kind == part::synchronization && in_.is_steady) ++idle_[{kind, narrow(wait.site), narrow(wait.name)}].waits;
}

void step_meter::add(const format::pause& pause) { add_span(part::paused, 0, 0, 0, pause.start, pause.duration); }

void step_meter::add_span(part kind, u64 thread, u64 site, u64 name, u64 start, u64 duration) {
  if (plan_.has_gpu_work || has_steady_)
    sweep_.add(sweep::span{start, start + duration, narrow(thread), narrow(site), narrow(name), kind});
}

void step_meter::add(const format::kernel& kernel) {
  add_work(kernel, in_.symbol_of(kernel.name).is_collective ? part::communication : part::compute);
  if (plan_.source != stream::step_source::launches || kernel.launch <= latest_anchor_) return;
  const stream::step_end end{plan_.source, stream::loop_finder::key_of(kernel), 0, in_.launched_at};
  if (plan_.has(end)) latest_anchor_ = kernel.launch, add(end);
}

void step_meter::add(const format::transfer& transfer) {
  add_work(transfer, part::copies);
  const bool is_from_host = transfer.source == format::memory::pageable || transfer.source == format::memory::pinned;
  if (const stream::site* op = in_.sites[transfer.site].outermost_op; op != nullptr && is_from_host)
    uploads_.insert(op);
}

void step_meter::add_work(const format::gpu_work& work, part kind) {
  u64 cost_ns = work.graph != 0 ? per_replayed_kernel_ns : 0;
  if (std::exchange(latest_launch_, work.launch) != work.launch) {
    cost_ns += per_launch_ns;
    if (operators_ > 0) {
      const u64 each_ns = in_.file.is_foreign ? per_foreign_operator_ns : per_own_operator_ns;
      cost_ns += each_ns * operators_ / std::max<u64>(in_.facts.launches, 1);
    }
  }
  sweep_.add(sweep::work{work.start, work.start + work.duration, in_.launcher ? in_.launched_at : sweep::never,
                         in_.launcher.value_or(0), narrow(work.site), narrow(cost_ns), kind,
                         work.graph != 0 || kind == part::copies});
}

void step_meter::on_idle(const sweep::charge& made) {
  if (!is_steady()) return;
  pending_[{made.kind, made.site, made.name}] += {made.ns, made.exposed_ns};
  sweep::charge& largest = largest_[static_cast<std::size_t>(made.kind)];
  if (made.ns > largest.ns) largest = made;
  if (made.kind != part::launching || made.ns < stats::busy_time::least_gap_ns) return;
  pending_late_ns_ += made.ns;
  if (made.ns > longest_launch_ns) pending_stalled_ns_ += made.ns;
  if (made.ns > longest_late_[1])
    longest_late_ = {std::max(longest_late_[0], made.ns), std::min(longest_late_[0], made.ns)};
}

void step_meter::commit(const budget& spent) {
  spent_ += spent;
  for (const auto& [key, row] : std::exchange(pending_, {})) idle_[key] += row;
  long_late_ns_ += std::exchange(pending_late_ns_, 0);
  stalled_ns_ += std::exchange(pending_stalled_ns_, 0);
}

void step_meter::on_step(u64 end, const budget& spent) {
  if (is_steady()) commit(spent);
  if (is_steady() && has_steady_) {
    const u64 ns = spent.total();
    durations_.add(ns);
    for (std::size_t at = 0; at < part_count; ++at) by_part_[at].add(spent.ns[at]);
    if (slowest_.size() < most_slow_steps || ns > slowest_.begin()->first)
      slowest_.emplace(ns, kept_step{closed_ - before_first_, step_start_, spent, largest_});
    if (slowest_.size() > most_slow_steps) slowest_.erase(slowest_.begin());
  }
  largest_ = {};
  step_start_ = end;
  if (++closed_ == leading_) steady_start_ = end;
}

host_place step_meter::place_of(const place_key& key) {
  const auto& [kind, path, name] = key;
  const stream::site& at = in_.sites[path];
  host_place place{kind, kind == part::launching ? "" : in_.names[name].text};
  if (const auto source = at.source()) place.file = source->file, place.line = source->line;
  if (kind == part::data && at.loader != nullptr) {
    place.what = at.loader->text;
  } else if (kind == part::launching && name == within_operator) {
    place.what = at.text;
    place.is_within_operator = true;
  } else if (kind == part::launching) {
    place.what = at.optimizer != nullptr      ? std::string(in_the_optimizer)
                 : !at.module_path().empty()  ? stream::without_numbers(at.module_path())
                 : at.module != nullptr       ? std::string(at.module_class())
                 : at.outermost_op != nullptr ? at.outermost_op->text
                                              : "";
    if (at.backward != nullptr) place.what = place.what.empty() ? "the backward pass" : "backward of " + place.what;
  } else if (kind == part::synchronization && at.outermost_op != nullptr) {
    place.what = at.outermost_op->text;
    place.is_upload = uploads_.contains(at.outermost_op);
  }
  return place;
}

// A slow step is a fifth longer than the median, and further from it than the steps' usual spread explains.
void step_meter::list_slow_steps(steps& into) {
  constexpr u64 least_excess_ns = 200'000;
  const auto at = [&](unsigned percent) { return durations_.percentile(percent).value_or(0); };
  const u64 limit = at(50) + std::max({at(50) / 5, 5 * (at(50) - at(16)), least_excess_ns});
  for (auto each = slowest_.rbegin(); each != slowest_.rend() && each->first > limit; ++each) {
    const kept_step& step = each->second;
    slow_step row{0, step.index, step.start - std::min(step.start, in_.facts.process.start), each->first};
    for (std::size_t kind = 0; kind < part_count; ++kind) {
      const u64 ns = step.spent.ns[kind], excess = ns - std::min(ns, by_part_[kind].percentile(50).value_or(0));
      if (excess <= row.excess_ns) continue;
      row.excess_ns = excess;
      row.cause = place_of({static_cast<part>(kind), step.largest[kind].site, step.largest[kind].name});
    }
    into.slow.push_back(std::move(row));
  }
}

void step_meter::finish(steps& into) {
  const budget rest = sweep_.finish();
  if (!has_steady_) commit(rest), long_late_ns_ -= longest_late_[0] + longest_late_[1];
  into.source = plan_.source;
  if (plan_.source == stream::step_source::scope) into.scope = in_.names[plan_.key].text;
  into.count = closed_ - std::min(closed_, before_first_);
  into.warm_up = plan_.warm_up;
  into.start_up_ns = steady_start_ - std::min(steady_start_, in_.facts.process.start);
  into.has_gpu = plan_.has_gpu_work;
  into.spent = spent_;
  into.long_late_ns = long_late_ns_;
  into.stalled_ns = stalled_ns_;
  for (const auto& [key, row] : idle_) into.idle[place_of(key)] += row;
  list_slow_steps(into);
  in_.facts.steady_steps = durations_.count();
  into.durations = std::move(durations_);
}

}  // namespace kernlight::topics
