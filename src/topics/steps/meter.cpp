#include "topics/steps/meter.hpp"

#include "stats/busy_time.hpp"
#include "topics/collectives/callers.hpp"
#include "topics/overhead/costs.hpp"

namespace kernlight::topics {
namespace {

// In place of a name, for a late launch: the host was within the operator of that site.
constexpr sweep::u32 within_operator = 1;

sweep::u32 narrow(u64 id) { return static_cast<sweep::u32>(id); }

part part_of(format::wait_cause cause) {
  switch (cause) {
    case format::wait_cause::synchronization: return part::synchronization;
    case format::wait_cause::garbage_collection: return part::garbage_collection;
    case format::wait_cause::compilation: return part::compilation;
    case format::wait_cause::allocation: return part::allocation;
    case format::wait_cause::recording: return part::paused;
    default: return part::other;
  }
}

bool is_ddps_own(const stream::site& at) {
  return (at.role == format::name_role::line ? *at.parent : at).text == "DistributedDataParallel.forward";
}

// A slow step is a fifth longer than the median, and further from it than the steps' usual spread explains.
u64 longest_usual(const stats::distribution& steps) {
  constexpr u64 least_excess_ns = 200'000;
  const auto at = [&](unsigned percent) { return steps.percentile(percent).value_or(0); };
  return at(50) + std::max({at(50) / 5, 5 * (at(50) - at(16)), least_excess_ns});
}

}  // namespace

step_meter::step_meter(const stream::step_plan& plan, stream::context& in, std::vector<listed_step>* listing,
                       gap_listener on_gap)
    : plan_(plan),
      in_(in),
      listing_(listing),
      on_gap_(std::move(on_gap)),
      has_steady_(plan.steady.start != 0),
      before_first_(plan.first_start != 0 ? 1 : 0),
      leading_(plan.bursts.empty() ? before_first_ + plan.warm_up : 0),
      sweep_(plan.has_gpu_work, {[this](const sweep::charge& made) { on_idle(made); },
                                 [this](u64 mark, u64 end, const budget& spent) { on_step(mark, end, spent); }}),
      paced_(plan, in.file.timed_from, most_slow_steps) {
  if (on_gap_) sweep_.tell_gaps([this](u64 start, u64 end, part kind) { this->on_gap(start, end, kind); });
  by_burst_.fill(std::vector<u64>(plan.bursts.size()));
  if (before_first_ != 0) sweep_.add_end(plan.first_start - 1);
}

void step_meter::add(const stream::step_end& end) {
  if (!plan_.has(end)) return;
  plan_.bursts.empty() ? sweep_.add_end(end.time) : add_sampled_end(end.time, closed_ + sampled_ends_.size());
}

void step_meter::add(const format::paced_step& step) {
  if (!plan_.is_paced) return;
  paced_.add(step);
  if (has_steady_ && step.tracing != format::tracing::none) add_sampled_end(step.end, step.index);
}

// The record at hand must be the one that has this time.
void step_meter::add_sampled_end(u64 time, u64 index) {
  sampled_ends_.emplace_back(index, in_.is_steady ? std::optional(in_.burst) : std::nullopt);
  sweep_.add_end(time);
}

void step_meter::add(const format::operator_call& call) {
  const stream::site& at = in_.sites[call.site];
  operators_ += in_.is_steady ? 1 : 0;
  if (const auto end = landmarks_.of(call, in_)) add(*end);
  if (at.loader == &at) add_span(part::data, call.thread, call.site, 0, call.start, call.duration);
  if (plan_.has_gpu_work && call.duration > longest_launch_ns && at.op == &at && at.is_in_aten())
    add_span(part::launching, call.thread, call.site, within_operator, call.start, call.duration);
  if (!plan_.has_gpu_work && has_steady_ && computes_on_host(at)) {
    sweep_.add(sweep::work{call.start, call.start + call.duration, call.start, narrow(call.thread), narrow(call.site),
                           0, 0, part::compute, false});
  }
}

void step_meter::add(const format::host_wait& wait) {
  if (plan_.is_paced) paced_.add(wait);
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
  if (const auto end = landmarks_.of(kernel, plan_, in_)) add(*end);
}

void step_meter::add(const format::transfer& transfer) {
  add_work(transfer, part::copies);
  const bool is_from_host = transfer.source == format::memory::pageable || transfer.source == format::memory::pinned;
  if (const stream::site* op = in_.sites[transfer.site].outermost_op; op != nullptr && is_from_host)
    uploads_.insert(op);
}

void step_meter::add(const format::collective& collective) {
  if ((collective.flags & format::collective::on_host) == 0) return;
  communicates_ = true;
  if (!plan_.has_gpu_work && !has_steady_) return;
  sweep_.add(sweep::work{collective.start, collective.start + collective.duration, collective.time,
                         narrow(collective.thread), narrow(collective.site), 0, 0, part::communication, true});
}

// By its replay before this one, since the kernels of this one are yet to come.
std::uint16_t step_meter::size_of_graph(const format::gpu_work& kernel) {
  constexpr std::size_t most_graphs = 1U << 14;
  if (std::exchange(replay_.launch, kernel.launch) != kernel.launch) {
    if (graph_sizes_.size() >= most_graphs) graph_sizes_.clear();
    replay_.counted = &graph_sizes_[kernel.graph];
    replay_.size = std::exchange(*replay_.counted, 0);
  }
  if (*replay_.counted < std::numeric_limits<std::uint16_t>::max()) ++*replay_.counted;
  return replay_.size;
}

void step_meter::add_work(const format::gpu_work& work, part kind) {
  communicates_ = communicates_ || kind == part::communication;
  u64 cost_ns = 0;
  if (std::exchange(latest_launch_, work.launch) != work.launch) {
    cost_ns = per_launch_ns;
    const stream::input& file = in_.file;
    const u64 operators = file.is_foreign ? file.foreign_operators : operators_;
    const u64 launches = file.is_foreign ? file.foreign_launches : launches_;
    if (operators > 0) cost_ns += per_operator_ns(file) * operators / std::max<u64>(launches, 1);
  }
  sweep_.add(sweep::work{work.start, work.start + work.duration, in_.launcher ? in_.launched_at : sweep::never,
                         in_.launcher.value_or(0), narrow(work.site), narrow(cost_ns),
                         work.graph != 0 && kind != part::copies ? size_of_graph(work) : std::uint16_t{0}, kind,
                         work.graph != 0 || kind == part::copies});
}

void step_meter::on_gap(u64 start, u64 end, part kind) {
  constexpr u64 least_ns = 5000;
  const sweep::charge largest = std::exchange(in_gap_, {})[static_cast<std::size_t>(kind)];
  if (end - start < least_ns || kind == part::paused) return;
  const auto [entry, is_new] = causes_of_gaps_.try_emplace({kind, largest.site, largest.name});
  if (is_new) entry->second = place_of(entry->first);
  on_gap_(start, end, entry->second);
}

void step_meter::on_idle(const sweep::charge& made) {
  if (sweep::charge& most = in_gap_[static_cast<std::size_t>(made.kind)]; on_gap_ && made.ns > most.ns) most = made;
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

void step_meter::on_step(u64 mark, u64 end, const budget& spent) {
  u64 index = closed_ - before_first_;
  bool counts = is_steady();
  if (!plan_.bursts.empty()) {
    const auto [its_index, burst] = sampled_ends_.front();
    sampled_ends_.pop_front();
    index = its_index, counts = burst.has_value();
    for (std::size_t at = 0; burst && at < part_count; ++at) by_burst_[at][*burst] += spent.ns[at];
    if (!burst) pending_.clear(), pending_late_ns_ = pending_stalled_ns_ = 0;
  }
  if (listing_ != nullptr && (plan_.bursts.empty() ? closed_ >= before_first_ : counts))
    listing_->push_back({index, latest_mark_, mark, step_start_, counts && has_steady_, spent});
  latest_mark_ = mark;
  if (counts) commit(spent);
  if (counts && has_steady_) {
    const u64 ns = spent.total();
    durations_.add(ns);
    if (communicates_) latest_.emplace_back(in_.facts.on_wall_clock(end), spent);
    if (latest_.size() > most_kept(in_.facts.process.ranks)) latest_.pop_front();
    for (std::size_t at = 0; at < part_count; ++at) by_part_[at].add(spent.ns[at]);
    if (slowest_.size() < most_slow_steps || ns > slowest_.begin()->first)
      slowest_.emplace(ns, kept_step{index, step_start_, spent, largest_});
    if (slowest_.size() > most_slow_steps) slowest_.erase(slowest_.begin());
  }
  largest_ = {};
  step_start_ = end;
  if (++closed_ == leading_) steady_start_ = end;
}

host_place step_meter::place_of(const place_key& key) {
  const auto& [kind, path, name] = key;
  const stream::site& at = in_.sites[path];
  host_place place = host_place::at(at, kind, kind == part::launching ? "" : in_.names[name].text);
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
  } else if (kind == part::communication || (kind == part::synchronization && !describe_collective_at(at).empty())) {
    place.what = describe_collective_at(at);
  } else if (kind == part::other && (at.backward != nullptr || at.outermost_op != nullptr)) {
    place.what = "before " + (at.backward != nullptr ? "the backward pass" : at.outermost_op->text);
  } else if (kind == part::synchronization && is_ddps_own(at) &&
             place.what.find("EventSynchronize") != std::string::npos) {
    place.what = timing_of_ddp;
  } else if (kind == part::synchronization && at.outermost_op != nullptr) {
    place.what = at.outermost_op->text;
    place.is_upload = uploads_.contains(at.outermost_op);
  }
  return place;
}

void step_meter::find_cause(const kept_step& step, slow_step& row) {
  for (std::size_t kind = 0; kind < part_count; ++kind) {
    const u64 ns = step.spent.ns[kind], excess = ns - std::min(ns, by_part_[kind].percentile(50).value_or(0));
    if (excess <= row.excess_ns) continue;
    row.excess_ns = excess;
    row.cause = place_of({static_cast<part>(kind), step.largest[kind].site, step.largest[kind].name});
  }
}

void step_meter::list_slow_steps(steps& into) {
  const u64 limit = longest_usual(durations_);
  for (auto each = slowest_.rbegin(); each != slowest_.rend() && each->first > limit; ++each) {
    const kept_step& step = each->second;
    slow_step row{0, step.index, step.start - std::min(step.start, in_.facts.process.start), each->first};
    find_cause(step, row);
    clocks_.explain(step.start, row);
    into.slow.push_back(std::move(row));
  }
}

// CUPTI may linger for some steps after a burst, and it slows the first of one by an amount that is not known.
void step_meter::list_slow_paced_steps(steps& into) {
  const u64 limit = longest_usual(paced_.durations) + plan_.step_cost_ns;
  for (auto each = paced_.slowest.rbegin(); each != paced_.slowest.rend() && each->first > limit; ++each) {
    const paced_steps::step& step = each->second;
    slow_step row{0, step.index, step.start - std::min(step.start, in_.facts.process.start), each->first};
    const u64 excess = each->first - paced_.durations.percentile(50).value_or(0);
    const auto traced = std::ranges::find(slowest_, step.index, [](const auto& kept) { return kept.second.index; });
    row.is_traced = traced != slowest_.end();
    if (step.held_ns >= excess / 2) {
      row.excess_ns = std::min(excess, step.held_ns);
      row.cause = place_of({part_of(step.longest.cause), narrow(step.longest.site), narrow(step.longest.name)});
    } else if (row.is_traced) {
      find_cause(traced->second, row);
    } else if (step.tracing == format::tracing::none) {
      row.excess_ns = excess;
    } else {
      continue;
    }
    clocks_.explain(step.start, row);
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
  if (communicates_)
    into.by_file = {{{latest_.begin(), latest_.end()}, spent_, durations_.count(), largest_places(into.idle)}};
  plan_.is_paced ? list_slow_paced_steps(into) : list_slow_steps(into);
  if (!plan_.bursts.empty()) {
    into.count = durations_.count();
    for (std::size_t at = 0; at < part_count; ++at)
      into.margins[at] = {by_burst_[at], plan_.burst_steps, stats::ratio(durations_.count(), paced_.durations.count())};
  }
  if (plan_.is_paced || !plan_.bursts.empty()) {
    const u64 start = plan_.is_paced ? plan_.first_end : plan_.steady.start;
    into.start_up_ns = start - std::min(start, in_.facts.process.start);
  }
  if (plan_.is_paced) into.count = paced_.count, into.warm_up = paced_.before_steady;
  into.paced = std::move(paced_.durations);
  in_.facts.steady_steps = durations_.count();
  into.durations = std::move(durations_);
}

}  // namespace kernlight::topics
