#include "record/pacer.hpp"

#include <fmt/format.h>

#include "record/interpreter.hpp"
#include "record/losses.hpp"
#include "record/position.hpp"
#include "record/recorder.hpp"
#include "sync/soon.hpp"
#include "text/say.hpp"

namespace kernlight::record {
namespace {

using namespace std::chrono_literals;
using format::step_source;

// Letting go and attaching again cost about what CUPTI does in this time.
constexpr u64 worthwhile_ns = 1'000'000'000;
// For so long of launches, a quiet moment is waited for.
constexpr u64 most_lingering_ns = 3'000'000'000;

std::atomic<pacer*> the_pacer = nullptr;

}  // namespace

pacer::pacer(recorder& owner, gpu_source& gpu)
    : recorder_(owner),
      gpu_(gpu),
      thread_("kernlight-pace", std::chrono::milliseconds(bursts::tick_ns / 1'000'000), [this] { tick(); }) {
  the_pacer = this;
}

pacer* pacer::current() { return the_pacer; }

bool pacer::starts_at_rest(const options::recording& chosen) {
  return chosen.retention.has_budget() || !paced{chosen, now_ns()}.is_near_window(now_ns());
}

// It wakes early, so that the modules which are open when a window begins are known.
bool pacer::paced::is_near_window(u64 now) const {
  if (!options.modes.all().empty() || options.keeps(options::tensors)) return true;
  return options.retention.kept_from(start).overlaps(now, now + worthwhile_ns) &&
         (options.retention.only_scope.empty() || open_scopes > 0 || (left_at != 0 && now < left_at + worthwhile_ns));
}

void pacer::add(const session_info& session) {
  const sync::guard lock(mutex_);
  const options::recording& chosen = session.plan.options;
  sessions_[session.id] = {chosen, now_ns(), session.active, !session.is_resting};
  if (chosen.retention.has_budget()) {
    bursts_.emplace(chosen.retention.overhead_ppm, job_rank::of_this_process().has_value());
    budgeted_ = session.id;
  }
  update(caller::program);
}

void pacer::remove(session_id session) {
  const sync::guard lock(mutex_);
  if (bursts_ && session == budgeted_) {
    bursts_->interrupt(now_ns());
    bursts_->ask_for_news();
    follow_bursts(now_ns());
    bursts_.reset();
  }
  sessions_.erase(session);
  update(caller::program);
  if (!sessions_.empty()) return;
  is_awake_ = rest_is_due_ = has_work_ = toggles_quickly_ = false;
  unwanted_since_ = 0;
  publish_watches();
}

void pacer::set_active(session_id which, bool active, caller from, const std::function<void()>& publish) {
  sync::guard lock(mutex_);
  for (auto& [id, each] : sessions_) {
    if (which != all_sessions && id != which) continue;
    if (std::exchange(each.is_active, active) && !active && bursts_ && id == budgeted_) bursts_->interrupt(now_ns());
  }
  const bool was_wanted = unwanted_since_ == 0;
  update(from, publish);
  // A program that pauses in every step would pay for each switch.
  const bool rests_now = was_wanted && unwanted_since_ != 0 && is_awake_ && !toggles_quickly_;
  if (rests_now) rest_is_due_ = true;
  lock.unlock();
  if (rests_now) seek_rest(from);
}

void pacer::reconsider() {
  const sync::guard lock(mutex_);
  if (!sessions_.empty()) update(caller::program);
}

void pacer::hold(bool begins) {
  const sync::guard lock(mutex_);
  holds_ = begins ? holds_ + 1 : holds_ - std::min(holds_, 1U);
  if (!sessions_.empty()) update(caller::program);
}

bursts::circumstances pacer::circumstances_at(u64 now) {
  const paced& its = sessions_.at(budgeted_);
  return {now, its.is_active && its.options.retention.kept_from(its.start).has(now), is_awake_ && unwanted_since_ != 0};
}

void pacer::end_step(step_source source, u64 key, caller from) {
  sync::guard lock(mutex_);
  // A step that is only being captured does not run.
  if (bursts_ && holds_ == 0) {
    bursts& paced_by = *bursts_;
    const bool was_on = paced_by.is_on();
    if (const auto step = paced_by.end_step(source, key, circumstances_at(now_ns()))) {
      const auto detail = static_cast<u32>(step->tracing) | static_cast<u32>(source) << 2;
      const u32 scope = source == step_source::scope ? names.intern(sessions_.at(budgeted_).options.step) : 0;
      const event_header header{event::paced_step, detail, scope, current_audience};
      this_thread().queue.push(header.pack(), step->index, step->end, step->duration);
      was_on != paced_by.is_on() ? update(from) : follow_bursts(step->end);
    } else {
      return;
    }
  }
  lock.unlock();
  if (rest_is_due_) seek_rest(from);
}

bool pacer::is_step_scope(std::string_view name) {
  const sync::guard lock(mutex_);
  return std::ranges::any_of(sessions_, [&](const auto& each) { return each.second.options.step == name; });
}

bool pacer::announce(std::string_view name) {
  if (!is_step_scope(name)) return false;
  const sync::guard lock(mutex_);
  if (bursts_ && sessions_.at(budgeted_).options.step == name) recorder_.do_without_ranges(budgeted_);
  return true;
}

void pacer::end_range(std::string_view name) {
  if (is_step_scope(name)) end_step(step_source::scope, 0);
}

void pacer::pass_scope(std::string_view name, bool begins) {
  sync::guard lock(mutex_);
  for (auto& [id, each] : sessions_) {
    const options::retention& chosen = each.options.retention;
    if (name != chosen.only_scope || !each.is_active) continue;
    // Which of several open ones has ended is not known, so all count while one is chosen.
    if (begins && (chosen.chooses(each.occurrences++) || each.open_scopes > 0)) {
      ++each.open_scopes;
      if (!each.wants_sources) update(caller::library);
    } else if (!begins && each.open_scopes > 0) {
      --each.open_scopes;
      each.left_at = now_ns();
    }
  }
  lock.unlock();
  if (!begins && announce(name)) end_step(step_source::scope, 0, caller::library);
}

void pacer::update(caller from, const std::function<void()>& publish) {
  const u64 now = now_ns();
  bool is_wanted = false, may_change = false;
  std::vector<std::pair<session_id, bool>> changes;
  for (auto& [id, each] : sessions_) {
    const bool has_budget = bursts_ && id == budgeted_;
    const bool wants = holds_ > 0 || (has_budget ? bursts_->is_on() : each.is_near_window(now) || gpu_.has_hooks());
    if (std::exchange(each.wants_sources, wants) != wants) changes.emplace_back(id, !wants);
    is_wanted = is_wanted || (each.is_active && wants);
    may_change = may_change || !each.is_active || each.options.retention.has_windows();
  }
  is_wanted = is_wanted || (is_awake_ && !bursts_ && !sessions_.empty() && gpu_.has_hooks());
  if (is_wanted) {
    if (unwanted_since_ != 0) toggles_quickly_ = is_or_was_awake_ && now - unwanted_since_ < worthwhile_ns;
    unwanted_since_ = lingered_ns_ = 0;
    rest_is_due_ = false;
    if (!is_awake_) wake(from);
  } else if (unwanted_since_ == 0) {
    unwanted_since_ = now;
    is_or_was_awake_ = is_awake_;
    rest_is_due_ = is_awake_ && is_bursting_;
  }
  if (publish) publish();
  for (const auto& [id, is_resting] : changes) recorder_.set_resting(id, is_resting);
  follow_bursts(now_ns());
  has_work_ = may_change;
  publish_watches();
}

// Where it can, it has the main thread attach, so that this one at least is not within a launch meanwhile.
void pacer::wake(caller from) {
  const u64 began = now_ns();
  if (const interpreter* python = the_interpreter;
      from == caller::outsider && python != nullptr && gpu_.has_started()) {
    wake_is_due_ = true;
    python->run_soon([] {
      if (pacer* self = current(); self->wake_is_due_) self->gpu_.wake(), self->wake_is_due_ = false;
    });
    sync::soon([this] { return !wake_is_due_; }, std::chrono::nanoseconds(bursts::tick_ns));
  }
  gpu_.wake();
  wake_is_due_ = false;
  is_awake_ = true;
  if (bursts_ && holds_ == 0) bursts_->add_switching(now_ns() - began);
}

void pacer::follow_bursts(u64 now) {
  if (!bursts_) return;
  bursts& paced_by = *bursts_;
  paced_by.follow_activity(circumstances_at(now));
  if (const bool is_on = paced_by.is_on(); std::exchange(is_bursting_, is_on) != is_on) {
    recorder_.post([id = budgeted_, is_on, now](collector& to) {
      if (sink* file = to.file_of(id)) file->set_bursting(is_on, now);
    });
  }
  if (!paced_by.take_news()) return;
  format::overhead cost = paced_by.cost(now);
  if (stays_attached_) cost.flags |= format::overhead::stays_attached;
  recorder_.post([id = budgeted_, cost](collector& to) {
    if (sink* file = to.file_of(id)) file->add_cost(cost);
  });
}

void pacer::publish_watches() {
  const bool wants_steps = bursts_ || (is_awake_ && unwanted_since_ != 0);
  u64 bits = 0;
  for (const auto& [id, each] : sessions_) {
    if (const std::string& only = each.options.retention.only_scope; !only.empty()) bits |= bit_of_name(only);
    if (wants_steps && !each.options.step.empty()) bits |= bit_of_name(each.options.step);
  }
  watched_names = bits;
  pacer_wants_steps = wants_steps;
}

void pacer::seek_rest(caller from) {
  const interpreter* python = the_interpreter;
  if (python == nullptr) return from == caller::outsider ? void() : try_rest(false);
  const auto rest = [] { current()->call_is_pending_ = false, current()->try_rest(true); };
  if (from != caller::outsider && python->run_locked(rest, from == caller::program)) return;
  if (!call_is_pending_.exchange(true)) python->run_soon(rest);
}

// The GPU may be some steps behind.
std::chrono::milliseconds pacer::patience() {
  return 1s + std::chrono::milliseconds(bursts_ ? 8 * bursts_->usual_step_ns() / 1'000'000 : 0);
}

void pacer::try_rest(bool holds_interpreter) noexcept try {
  const sync::guard lock(mutex_);
  if (!rest_is_due_) return;
  const u64 began = now_ns();
  // Whoever asks for a budget cannot pay for a long watch.
  take(gpu_.let_go({holds_interpreter, bursts_ ? 100ms : 1s, patience()}), began);
} catch (const std::exception&) {
  count_loss(loss::memory);
}

void pacer::take(const gpu_source::rest& outcome, u64 since) {
  if (bursts_) bursts_->add_switching(now_ns() - since, outcome.waited_ns);
  if (outcome.state == gpu_source::rest::refused) return;
  is_awake_ = rest_is_due_ = false;
  publish_watches();
  if (outcome.state != gpu_source::rest::paused || std::exchange(stays_attached_, true) || !bursts_) return;
  bursts_->ask_for_news();
  text::say("the budget for overhead may not be kept, since untraced steps pay that too. The report estimates it.");
}

void pacer::watch_lingering(u64 now) {
  if (!is_awake_ || unwanted_since_ == 0) return;
  if (now - std::min(now, unwanted_since_) >= worthwhile_ns) rest_is_due_ = true;
  if (const u64 seen = recorder_.launches_seen(); std::exchange(launches_seen_, seen) != seen)
    lingered_ns_ += std::chrono::nanoseconds(collect_interval).count();
  const u64 steps_ns = bursts_ && bursts_->goes_by_steps() ? 4 * bursts_->usual_step_ns() : 0;
  const bool has_no_moments = bursts_ && !bursts_->goes_by_steps() && the_interpreter == nullptr;
  if (rest_is_due_ &&
      (stays_attached_ || lingered_ns_ > (has_no_moments ? worthwhile_ns : most_lingering_ns) + steps_ns))
    take(gpu_.pause(patience()), now);
}

void pacer::tick() noexcept try {
  sync::guard lock(mutex_);
  if (sessions_.empty()) return;
  if (bursts_ && holds_ == 0 && !gpu_.is_still_starting())
    bursts_->tick(circumstances_at(now_ns()), gpu_.has_started());
  update(caller::outsider);
  watch_lingering(now_ns());
  // The end of a step is the better moment.
  const bool has_steps = bursts_ && bursts_->goes_by_steps() && sessions_.at(budgeted_).is_active;
  lock.unlock();
  if (rest_is_due_ && !has_steps) seek_rest(caller::outsider);
} catch (const std::exception&) {
  count_loss(loss::memory);
}

void pacer::start() {
  if (has_work_) thread_.start();
}

void pacer::stop() { thread_.stop(); }

}  // namespace kernlight::record
