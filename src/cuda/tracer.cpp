#include "cuda/tracer.hpp"

#include <fmt/format.h>

#include "cuda/activity.hpp"
#include "cuda/injection.hpp"
#include "record/losses.hpp"
#include "record/signals.hpp"
#include "text/say.hpp"

namespace kernlight::cuda {
namespace {

using namespace std::chrono_literals;

// CUPTI's own timer hands over only full buffers.
constexpr auto flush_interval = 500ms;
// For so long, other threads' launches are held back while the GPU finishes what it has.
constexpr auto longest_hold = 20ms;

std::atomic<tracer*> the_tracer = nullptr;

// Stays set in a forked child, where CUDA and CUPTI cannot be used again.
std::atomic<pid_t> cupti_user = 0;

void declare_buffers_zeroed(bool zeroed) {
  std::uint8_t value = zeroed ? 1 : 0;
  std::size_t size = sizeof value;
  cupti().set_attribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &value);
}

std::string still_busy(std::chrono::milliseconds patience) {
  return fmt::format("the GPU was still busy after {} s, so its last work has no times. Synchronize before stopping.",
                     patience / 1s);
}

}  // namespace

tracer::tracer(record::recorder& recorder, hooks::dispatcher& launch_hooks, void (*at_exit)())
    : recorder_(recorder),
      launch_hooks_(launch_hooks),
      at_exit_(at_exit),
      probes_(recorder, own_streams_),
      samples_(recorder, [this] { after_refusal(); }),
      counters_(recorder, samples_),
      sensors_(recorder),
      timer_("kernlight-cupti", flush_interval, [this] { tick(); }),
      subscription_(recorder, notes_, bystanders_, launch_hooks, {&probes_, &counters_, &samples_},
                    [this] { sensors_.watch(), timer_.wake(); }) {
  the_tracer = this;
}

std::string tracer::host_only(std::string_view cause) { return fmt::format("{} {}", cause, format::note::host_only); }

// Every session gets the note, and the user reads each message once.
void tracer::tell(const std::string& problem, record::u64 flags) {
  recorder_.note(problem, flags);
  if ((flags == gap || speaks_of_no_gpu_) && told_.insert(problem).second) text::say(problem);
}

void tracer::attach(const record::session_plan& plan) {
  if (cupti_user != 0 && cupti_user != getpid()) return;
  {
    const sync::guard lock(mutex_);
    // Otherwise `kernlight run` or the parent process has said it.
    speaks_of_no_gpu_ = plan.origin == record::origin::started && std::getenv(record::run_variable::output) == nullptr;
    if (const auto cause = why_no_gpu()) tell(host_only(*cause), 0);
    if (!has_driver()) return;
    devices_due_ = true;
    if (state_ == state::yielded || state_ == state::displaced ||
        (state_ == state::tracing && !subscription_.subscribed())) {
      tell("another profiler holds CUPTI, so GPU work is missing or lacks its scopes. Run without that profiler.", gap);
    }
    if (state_ == state::ended) tell("CUPTI has ended itself after an error, so GPU work is missing.", gap);
    if (state_ == state::tracing) {
      buffers_.open();
      timer_.start(), sensors_.start();
    }
    if (state_ != state::idle && state_ != state::waiting) return;
    state_ = state::waiting;
  }
  // Outside the lock: a thread inside cuInit may hold the driver's lock and wait for ours.
  const std::string other_tool = foreign_injection(cuda_injection_variable);
  if (plan.at_load && other_tool.empty() && std::getenv(cuda_injection_variable) != nullptr) return;
  if (other_tool.empty() && !driver().started()) setenv(cuda_injection_variable, file_of(&the_tracer).c_str(), 1);
  if (driver().started()) {
    record::miss_memory(record::memory_event::of_driver);
    return on_cuda_starting();
  }
  if (!other_tool.empty()) {
    const sync::guard lock(mutex_);
    state_ = state::idle;
    const std::string problem = host_only(describe_foreign_injection(other_tool));
    if (std::getenv(record::run_variable::output) != nullptr) told_.insert(problem);  // `kernlight run` has said it
    tell(problem, gap);
  }
}

void tracer::follow(const modes::selection& open) {
  if (cupti_user != 0 && cupti_user != getpid()) return;
  const sync::guard lock(mutex_);
  for (instrument* each : subscription_.instruments())
    each->follow(open, {gpu_is_quiet_, was_paused_ || state_ == state::tracing});
  subscription_.follow_instruments();
  subscription_.follow_waits();
}

void tracer::on_cuda_starting() {
  const sync::guard lock(mutex_);
  // Handlers run newest first, so this one runs before those with which CUDA shuts down.
  if (state_ == state::waiting && !cuda_has_started_.exchange(true)) std::atexit(at_exit_);
  begin_if_due();
  if (state_ != state::tracing) record::miss_memory(record::memory_event::of_driver);
}

// Only a primary context shows from outside, so the wait for one has a limit.
bool tracer::is_still_starting() {
  constexpr record::u64 longest_start_ns = 10'000'000'000;
  if (!cuda_has_started_ || (cupti_user != 0 && cupti_user != getpid())) return false;
  const record::u64 now = record::now_ns();
  if (starting_until_ == 0) starting_until_ = now + longest_start_ns;
  if (now < starting_until_ && driver().has_primary_context()) starting_until_ = now;
  return now < starting_until_;
}

void tracer::wake() {
  if (cupti_user != 0 && cupti_user != getpid()) return;
  const sync::guard lock(mutex_);
  is_wanted_ = true;
  begin_if_due();
}

void tracer::begin_if_due() {
  if (state_ != state::waiting || !is_wanted_ || !cuda_has_started_) return;
  if (!rival_.empty()) return tell_of_rival(rival_);
  try {
    begin();
  } catch (const std::exception& error) {
    subscription_.end();
    buffers_.close();
    state_ = state::idle;
    tell(host_only(error.what()), gap);
  }
}

void tracer::begin() {
  bystanders_.before_call();
  try {
    subscription_.begin();
  } catch (const taken&) {
    if (!rival_is_idle_ || !foreign_injection(cuda_injection_variable).empty()) throw;
    was_paused_ = true;
    tell(
        "torch.profiler has run in this process and keeps CUPTI's callbacks, so GPU work is recorded without its "
        "launches and scopes. To have those too, do not run torch.profiler first, not even as a warm-up.",
        gap);
  }
  cupti_user = getpid();
  buffers_.open();
  timer_.start(), sensors_.start();
  begin_activity();
  bystanders_.after_call();
  began_ = std::chrono::steady_clock::now();
  // Again, to come before CUPTI's.
  static const int registered = std::atexit(at_exit_);
  static_cast<void>(registered);
}

void tracer::begin_activity() {
  const cupti_api& api = cupti();
  const auto held = subscription_.hold_launches();
  api.check(api.register_clock(read_clock), "cuptiActivityRegisterTimestampCallback");
  api.check(api.register_buffers(on_buffer_needed, on_buffer_filled), "cuptiActivityRegisterCallbacks");
  declare_buffers_zeroed(true);
  for (const auto kind : traced_kinds) api.check(api.enable(kind), "cuptiActivityEnable");
  subscription_.set_has_records(true);
  if (subscription_.has_cut_a_wait()) {
    tell(
        "a thread was waiting for the GPU when tracing last stopped, and CUPTI can no longer tell its launches apart. "
        "Their times or scopes may be missing. Stop tracing while no thread is in a long wait.",
        gap);
  }
  own_streams_.set_traced(true);
  may_peek_ = has_activity_ = true;
  state_ = state::tracing;
}

// With `patience`, work that is under way gets that long to finish, while later launches go on unrecorded.
void tracer::end_activity(std::chrono::milliseconds patience) {
  if (!std::exchange(has_activity_, false)) return;
  may_peek_ = false;
  auto held = subscription_.hold_launches();
  subscription_.set_has_records(false);
  for (const auto kind : traced_kinds) cupti().disable(kind);
  if (patience > 0ms) {
    held.reset();
    wait_for_records(patience);
    held = subscription_.hold_launches();
  }
  take_all_buffers();
  declare_buffers_zeroed(false);
}

void tracer::settle(std::chrono::milliseconds patience, bool is_last) {
  const sync::guard lock(mutex_);
  if (state_ == state::waiting && !cuda_has_started_ && !why_no_gpu()) {
    tell(
        "no GPU work was recorded, because this process did not start CUDA. If it should have, run `kernlight doctor`.",
        0);
  }
  settle_locked(patience, is_last);
}

void tracer::settle_locked(std::chrono::milliseconds patience, bool is_last) {
  const bool has_cupti = state_ != state::idle && state_ != state::waiting;
  if (has_cupti) describe_new_devices();
  const bool is_traced = has_cupti && still_ours();
  const bool knows_contexts = !contexts_of_instruments().empty();
  if (!is_traced && !knows_contexts) return;
  // Without callbacks, neither the contexts nor a capture is known.
  const bool is_blind = is_traced && !subscription_.subscribed() && !knows_contexts;
  gpu_is_quiet_ = is_blind ? wait_for_records(patience) : wait_for_gpu(patience);
  if (!gpu_is_quiet_ && !subscription_.capturing()) tell(still_busy(patience), gap);
  for (instrument* each : subscription_.instruments()) each->settle(gpu_is_quiet_);
  if (!is_traced) return;
  if (is_last) {
    end_activity();
  } else {
    const auto held = subscription_.hold_launches();
    take_all_buffers();
  }
  has_settled_ = true;
}

// Launches must be held. Force is the last resort: see launch_gate.hpp. A record that comes out unfinished is counted
// as a loss in the sessions that it belongs to.
void tracer::take_all_buffers() {
  if (!wait_for_records(longest_hold)) flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

// CUPTI keeps a buffer until all its work has finished.
bool tracer::wait_for_records(std::chrono::milliseconds patience) {
  const auto began = std::chrono::steady_clock::now();
  const std::uint64_t lent_so_far = buffers_.loans();
  for (flush(0); buffers_.is_any_out_of_first(lent_so_far); flush(0)) {
    const auto waited = std::chrono::steady_clock::now() - began;
    if (waited > patience) return false;
    std::this_thread::sleep_for(waited < 1ms ? 50us : 1ms);
  }
  return true;
}

std::vector<CUcontext> tracer::contexts_of_instruments() {
  std::vector<CUcontext> all;
  for (instrument* each : subscription_.instruments()) std::ranges::copy(each->contexts(), std::back_inserter(all));
  return all;
}

bool tracer::wait_for_gpu(std::chrono::milliseconds patience) {
  std::vector<CUcontext> contexts = subscription_.contexts();
  for (CUcontext each : contexts_of_instruments()) {
    if (std::count(contexts.begin(), contexts.end(), each) == 0) contexts.push_back(each);
  }
  if (subscription_.capturing()) return false;
  if (contexts.empty()) return true;
  // On a thread of its own, which can be left behind if the GPU never finishes.
  std::packaged_task<void()> synchronize([contexts] {
    own_calls::own_this_thread();
    for (CUcontext context : contexts) {
      if (driver().set_context(context) == CUDA_SUCCESS) driver().synchronize();
    }
  });
  std::future<void> done = synchronize.get_future();
  std::thread waiter = record::start_thread("kernlight-wait", std::move(synchronize));
  const bool finished = done.wait_for(patience) == std::future_status::ready;
  finished ? waiter.join() : waiter.detach();
  if (!finished) late_gpu_ = std::move(done);
  return finished;
}

void tracer::flush(std::uint32_t flags) {
  cupti().flush(flags);
  std::size_t dropped = 0;
  if (cupti().dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS)
    record::count_loss(record::loss::gpu_dropped, dropped);
}

void tracer::describe_new_devices() {
  if (!devices_due_) return;
  if (devices_.empty()) devices_ = describe_devices();
  devices_due_ = devices_.empty();
  for (device_description each : devices_) {
    each.numbers.cupti_version = cupti().version;
    recorder_.post([each](record::collector& to) { to.describe(each.numbers, each.name); });
  }
}

// The timer's own tick may be under way. Whoever holds the lock for longer is waiting for the GPU.
void tracer::hand_over() noexcept { tick(flush_interval); }

void tracer::tick(std::chrono::milliseconds patience) noexcept try {
  if (!mutex_.try_lock_for(patience)) return;
  const sync::guard lock(mutex_, std::adopt_lock);
  if (!still_ours()) return;
  if (!subscription_.contexts().empty()) describe_new_devices();
  flush(0);
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

std::function<void(record::collector&)> tracer::take_records() {
  // While another profiler has CUPTI, the names in a buffer that it kept may be gone.
  auto held = may_peek_ ? buffers_.copy_held_back() : std::vector<activity_buffers::copy>();
  const bool all_have_come = has_settled_.exchange(false);
  std::vector<std::function<void(record::collector&)>> more;
  for (instrument* each : subscription_.instruments()) more.push_back(each->take_records());
  return [this, all_have_come, held = std::move(held), filled = buffers_.take_filled(),
          more = std::move(more)](record::collector& to) mutable {
    const decoding with{notes_, own_streams_, probes_.is_wanted(), to};
    for (auto& [original, content] : held) decode_activity(content, with, added_early_[original], true);
    for (const auto buffer : filled) {
      decode_activity(buffer, with, added_early_[buffer.data()], false);
      added_early_.erase(buffer.data());
      buffers_.recycle(buffer);
    }
    notes_.loops.judge(notes_.streams, all_have_come, to);
    for (const auto& add : more) add(to);
  };
}

void tracer::on_buffer_needed(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) noexcept {
  activity_buffers::bytes lent;
  try {
    lent = the_tracer.load()->buffers_.lend();
  } catch (const std::bad_alloc&) {
    record::count_loss(record::loss::memory);
  }
  *buffer = lent.data();
  *size = lent.size();
  *most_records = 0;
}

void tracer::on_buffer_filled(CUcontext /*unused*/, std::uint32_t /*unused*/, std::uint8_t* buffer,
                              std::size_t /*unused*/, std::size_t used) noexcept try {
  tracer& self = *the_tracer.load();
  const activity_buffers::bytes records(buffer, used);
  const auto fate = self.buffers_.take_back(records);
  if (fate == activity_buffers::fate::queued) self.recorder_.wake();
  if (fate != activity_buffers::fate::refused) return;
  if (self.buffers_.is_open()) record::count_loss(record::loss::gpu_dropped, count_activity(records));
  self.buffers_.recycle(records);
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

}  // namespace kernlight::cuda
