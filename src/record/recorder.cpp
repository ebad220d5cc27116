#include "record/recorder.hpp"

#include <fmt/format.h>

#include "record/losses.hpp"
#include "record/memory_log.hpp"
#include "record/signals.hpp"
#include "sync/soon.hpp"
#include "text/say.hpp"

namespace kernlight::record {
namespace {

using namespace std::chrono_literals;

// An event waits at most this and the `collect_interval` for the disk.
constexpr u64 flush_interval_ns = 750'000'000;

std::atomic<recorder*> signal_target = nullptr;

[[noreturn]] void refuse_unknown(session_id session) {
  throw std::invalid_argument(
      fmt::format("session {} was finalized or never started. Call start for a new one.", session));
}

}  // namespace

recorder::recorder(const gpu_factory& make_gpu, listener to, u32 pool_blocks)
    : threads_(pool_blocks, [this] { wake(); }),
      writer_("kernlight", collect_interval, [this] { work(); }),
      gpu_(make_gpu(*this)),
      to_(to) {
  threads_.install();
  signal_target = this;
  flush_events = [] { signal_target.load()->wait_for_flush(); };
}

std::optional<session_info> recorder::resume(session_plan& plan) {
  std::vector<session_info> all = sessions();
  for (auto known = all.rbegin(); known != all.rend(); ++known) {
    if (known->plan.main_path != plan.main_path) continue;
    options::recording asked = plan.options;
    if (!plan.given.contains("context")) asked.context = known->plan.options.context;
    const bool has_other_context = asked.context != known->plan.options.context;
    if (has_other_context || (plan.given.size() > plan.given.count("context") && asked != known->plan.options)) {
      if (known->plan.of_run) {
        plan.job = known->plan.job;
        return std::nullopt;
      }
      throw std::invalid_argument(fmt::format(
          "the session {} is already recording with {}. Finalize it first, or use another name.",
          plan.main_path.string(),
          has_other_context ? fmt::format("context \"{}\"", name_of(known->plan.options.context)) : "other options"));
    }
    if (!plan.options.retention.starts_idle) set_active(known->id, known->active = true);
    known->resumed = true;
    if (!known->plan.of_run) return *known;
    const sync::guard collecting(collecting_);
    collect_locked();
    if (sink* file = collector_.file_of(known->id)) {
      file->open_for_program();
      known->path = file->path();
    }
    const sync::guard lock(table_mutex_);
    sessions_.at(known->id).is_lent = true;
    return *known;
  }
  return std::nullopt;
}

session_info recorder::start(session_plan plan) {
  const sync::guard control(control_);
  if (std::optional<session_info> known = resume(plan)) return std::move(*known);
  const modes::selection open = open_modes(), &asked = plan.options.modes;
  if ((open.probes && asked.probes && open.probes != asked.probes) ||
      (open.samples && asked.samples && open.samples != asked.samples) ||
      (open.counters && asked.counters && open.counters != asked.counters)) {
    throw std::invalid_argument(
        "another session has a different mode of this kind, and kernels can have only one. Finalize that session "
        "first, or give both the same mode.");
  }
  const auto has_budget = [](const session_info& each) { return each.plan.options.retention.has_budget(); };
  if (plan.options.retention.has_budget() && std::ranges::any_of(sessions(), has_budget)) {
    throw std::invalid_argument(
        "another session has a budget for overhead, and a process can have only one. Finalize that session first.");
  }
  session_info added = add_session(plan, std::nullopt, !plan.options.retention.starts_idle);
  writer_.start();
  follow_signals();
  gpu_->follow(open_modes());
  pacer_.add(added);
  gpu_->attach(plan);
  pacer_.start();
  return added;
}

void recorder::follow_signals() {
  const sync::guard lock(table_mutex_);
  if (dying_) return;
  sessions_.empty() ? release_fatal_signals()
                    : catch_fatal_signals([] { signal_target.load()->finalize_from_signal(); });
  u64 signals = 0;
  for (const auto& [id, each] : sessions_) {
    if (const int signal = each.plan.options.retention.snapshot_signal) signals |= u64{1} << (signal - 1);
  }
  watch_signals(signals, [] { signal_target.load()->writer_.wake(); });
}

std::vector<std::filesystem::path> recorder::snapshot(session_id session, const std::filesystem::path& path) {
  std::vector<session_info> chosen = sessions();
  std::erase_if(chosen, [&](const session_info& each) { return session != all_sessions && each.id != session; });
  if (chosen.empty() && session != all_sessions) refuse_unknown(session);
  std::vector<session_id> ids(chosen.size());
  std::ranges::transform(chosen, ids.begin(), &session_info::id);
  std::vector<std::filesystem::path> saved;
  with_current_files(ids, [&](sink& file) { saved.push_back(file.snapshot(path)); });
  return saved;
}

std::optional<std::filesystem::path> recorder::snapshot_if_any(session_id session) {
  std::optional<std::filesystem::path> saved;
  with_current_files({session}, [&](sink& file) {
    if (file.is_worth_a_snapshot()) saved = file.snapshot({});
  });
  return saved;
}

u64 recorder::flush(bool waits) {
  const u64 began = now_ns();
  if (waits && gpu_->has_started()) {
    const sync::guard control(control_);
    gpu_->settle(patience_in_finalize, false);
  }
  with_current_files({}, {});
  const sync::guard lock(collecting_);
  return settled_at_ = waits ? began : std::min(began, collector_.first_unanswered(settled_at_));
}

void recorder::save_due_snapshots() {
  sync::guard lock(collecting_);
  const std::vector<session_id> due = collector_.snapshots_due(take_watched_signals());
  lock.unlock();
  if (!due.empty()) with_current_files(due, &sink::save_due_snapshot);
}

void recorder::with_current_files(const std::vector<session_id>& chosen, const std::function<void(sink&)>& use) {
  gpu_->hand_over();
  const sync::guard lock(collecting_);
  collect_locked();
  collector_.flush();
  for (const session_id id : chosen) {
    if (sink* file = collector_.file_of(id)) use(*file);
  }
}

modes::selection recorder::open_modes() {
  modes::selection all;
  for (const session_info& each : sessions()) {
    const modes::selection& its = each.plan.options.modes;
    if (its.probes) all.probes = its.probes;
    if (its.samples) all.samples = its.samples;
    if (its.counters) all.counters = its.counters;
  }
  return all;
}

session_info recorder::add_session(const session_plan& plan, std::optional<session_id> inherited, bool active) {
  const auto file = std::make_shared<sink>(plan);
  if (!active) file->set_active(false, now_ns());
  const sync::guard lock(table_mutex_);
  const session_id id = inherited ? *inherited : ++last_session_;
  session_info added = sessions_[id] = {id, plan, file->path(), active, pacer::starts_at_rest(plan.options)};
  post([id, file](collector& to) { to.open(id, file); });
  publish_audience();
  return added;
}

void recorder::inherit(const recorder& parent) {
  last_session_ = parent.last_session_;
  last_audience_ = parent.last_audience_;
  left_out_ = parent.left_out_;
  for (auto& count : loss_counts) count = 0;
  forget_lenders();
  for (const auto& [id, each] : parent.sessions_) {
    session_plan plan = each.plan;
    plan.origin = origin::child;
    plan.at_load = false;
    plan.launcher_pid = 0;
    pacer_.add(add_session(plan, id, each.active));
    sessions_.at(id).is_lent = each.is_lent;
  }
  // Most children exec or never record, so the writer waits for the first event.
  writer_due_ = first_work_is_due_ = !sessions_.empty();
  if (sessions_.empty()) return;
  gpu_->follow(open_modes());
  gpu_->attach(sessions_.begin()->second.plan);
}

void recorder::wake() noexcept {
  if (writer_due_.exchange(false)) {
    try {
      writer_.start();
    } catch (const std::system_error&) {
      writer_due_ = true;  // the events are still written at the end
    }
  }
  writer_.wake();
}

std::vector<session_info> recorder::sessions() {
  const sync::guard lock(table_mutex_);
  std::vector<session_info> all;
  all.reserve(sessions_.size());
  for (const auto& [id, each] : sessions_) all.push_back(each);
  return all;
}

void recorder::set_active(session_id session, bool active, caller from) {
  {
    const sync::guard lock(table_mutex_);
    if (session != all_sessions && !sessions_.contains(session)) refuse_unknown(session);
  }
  pacer_.set_active(session, active, from, [&] {
    const sync::guard lock(table_mutex_);
    for (auto& [id, each] : sessions_) {
      if ((session != all_sessions && id != session) || each.active == active) continue;
      each.active = active;
      post([id = id, active, time = now_ns()](collector& to) { to.set_active(id, active, time); });
    }
    publish_audience();
  });
  if (!is_dormant()) pacer_.start();
}

void recorder::set_resting(session_id session, bool is_resting) {
  {
    const sync::guard lock(table_mutex_);
    if (const auto found = sessions_.find(session); found != sessions_.end()) found->second.is_resting = is_resting;
    publish_audience();
  }
  to_.on_details();
}

void recorder::do_without_ranges(session_id session) {
  {
    const sync::guard lock(table_mutex_);
    const auto found = sessions_.find(session);
    if (found == sessions_.end() || !std::exchange(found->second.needs_all_ranges, false)) return;
    publish_audience();
  }
  to_.on_details();
}

void recorder::leave_out_operators() {
  const sync::guard lock(table_mutex_);
  left_out_ = options::operators | options::step_scope | options::pauses_of_host;
  publish_audience();
}

void recorder::publish_audience() {
  std::vector<session_id> members;
  bool python = false;
  unsigned wanted = 0;
  for (const auto& [id, each] : sessions_) {
    if (!each.active) continue;
    members.push_back(id);
    wanted |= each.plan.options.wanted(each.is_resting) & ~(each.needs_all_ranges ? 0 : options::step_scope);
    python = python || each.plan.options.context == format::context::python;
  }
  audience_id audience = 0;
  if (!members.empty()) {
    const auto [entry, is_new] = audiences_.try_emplace(members, last_audience_ + 1);
    audience = entry->second;
    if (is_new) {
      last_audience_ = audience;
      post([audience, members](collector& to) { to.define_audience(audience, members); });
    }
  }
  wants_python_stacks = python;
  wanted_details = wanted & ~left_out_;
  current_audience.store(audience, std::memory_order_release);
}

void recorder::note(std::string text, u64 flags) {
  post([text = std::move(text), flags](collector& to) { to.note(text, flags); });
}

// If the last one is still under way, the writer is stuck, and is not waited for again.
void recorder::wait_for_flush() noexcept {
  const u64 mine = ++flushes_asked_;
  const bool is_stuck = gave_up_flush_ > flushes_done_;
  wake();
  if (!is_stuck && !sync::soon([&] { return flushes_done_ >= mine; }, 1s)) gave_up_flush_ = mine;
}

void recorder::collect() {
  const sync::guard lock(collecting_);
  collect_locked();
}

void recorder::collect_locked() {
  const auto add_gpu_records = gpu_->take_records();
  collector_.drain_threads();
  add_gpu_records(collector_);
  launches_seen_ = collector_.launches_seen();
}

void recorder::work() noexcept {
  const bool dying = dying_;
  if (sealed_for_exec_ && exec_is_due_ && !dying) return;
  try {
    follow_signals();
    if (first_work_is_due_.exchange(false)) pacer_.start(), to_.on_first_work();
    {
      const sync::guard lock(collecting_);
      const u64 asked = flushes_asked_;
      collect_locked();
      if (const u64 now = now_ns(); dying || asked != flushes_done_ || now - flushed_at_ >= flush_interval_ns) {
        flushed_at_ = now;
        collector_.flush();
        flushes_done_ = asked;
      }
    }
    save_due_snapshots();
    if (dying && control_.try_lock_for(patience_in_signal)) {
      const sync::guard control(control_, std::adopt_lock);
      end_sessions(all_sessions, patience_in_signal, true);
    } else if (exec_is_due_ && control_.try_lock_for(patience_in_signal)) {
      const sync::guard control(control_, std::adopt_lock);
      seal(sessions(), patience_in_signal);
      sealed_for_exec_ = exec_is_due_.load();
    }
  } catch (const std::exception& error) {
    count_loss(loss::memory);
    if (!std::exchange(failure_told_, true)) {
      text::say(fmt::format("cannot write some events: {}. The recording will be marked incomplete.", error.what()));
    }
  }
  if (dying) last_words_written_ = true;
}

}  // namespace kernlight::record
