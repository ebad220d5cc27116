// How the tracer loses CUPTI, to another profiler or to an error of CUPTI's own, and how it gets it back.
#include <fmt/format.h>

#include "cuda/tracer.hpp"
#include "record/losses.hpp"
#include "text/say.hpp"

namespace kernlight::cuda {
namespace {

using namespace std::chrono_literals;

constinit thread_local bool clock_was_read = false;

}  // namespace

std::uint64_t tracer::read_clock() {
  clock_was_read = true;
  return record::now_ns();
}

// CUPTI finalizes itself as the present call ends. To attach from within that call would crash it.
void tracer::after_refusal() noexcept {
  buffers_.forget_lent();
  attach_is_due_ = true;
  timer_.wake();
}

void tracer::attach_again() noexcept try {
  if (state_ != state::tracing) return;
  std::this_thread::sleep_for(100ms);
  subscription_.suspend();
  subscription_.take_fatal_error();
  recorder_.post([](record::collector& to) { to.forget_launches(); });  // correlation ids start anew
  subscription_.begin();
  begin_activity();
} catch (const std::exception& error) {
  text::say(host_only(error.what()));
  record::count_loss(record::loss::gpu_dropped);
}

// Only cuptiFinalize frees the subscription while we hold it.
bool tracer::has_lost_subscription() {
  CUpti_SubscriberHandle second = nullptr;
  const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  if (!subscription_.subscribed() || cupti().subscribe(&second, ignore, nullptr) != CUPTI_SUCCESS) return false;
  cupti().unsubscribe(second);
  return true;
}

// A profiler that takes CUPTI's buffers without subscribing also replaces its clock. So does CUPTI's own end.
bool tracer::still_ours() {
  if (attach_is_due_.exchange(false)) attach_again();
  if (state_ != state::tracing) return false;
  clock_was_read = false;
  std::uint64_t time = 0;
  std::optional<std::string> error = subscription_.take_fatal_error();
  if (!error && (cupti().timestamp(&time) != CUPTI_SUCCESS || clock_was_read)) return true;
  if (samples_.is_wanted()) {
    // CUPTI ends itself within the call that it refuses, a moment before the sampler can say so.
    std::this_thread::sleep_for(100ms);
    if (attach_is_due_) return still_ours();
  }
  may_peek_ = false;
  was_paused_ = true;
  buffers_.forget_lent();
  if (error || has_lost_subscription()) {
    subscription_.forget();
    state_ = state::ended;
    tell(fmt::format("CUPTI has ended itself after an error of its own{}. From here on only host scopes are recorded. "
                     "Run `kernlight doctor`, and check that the GPU has free memory.",
                     error ? " (" + *error + ")" : ", or the program has called cuptiFinalize"),
         gap);
    return false;
  }
  state_ = state::displaced;
  tell(
      "another profiler, such as torch.profiler, has taken CUPTI's records. From here on launches are recorded "
      "without GPU times. Use one profiler at a time.",
      gap);
  return false;
}

void tracer::yield_to(std::string_view profiler) {
  const sync::guard lock(mutex_);
  if (state_ == state::waiting && !is_wanted_) rival_ = profiler;
  settle_locked(10s, false);
  if (state_ != state::tracing) return;
  for (instrument* each : subscription_.instruments()) each->yield();
  end_activity();
  subscription_.suspend();  // or PyTorch would give up on the GPU for the rest of the process
  recorder_.collect();
  recorder_.post([](record::collector& to) { to.forget_launches(); });
  state_ = state::yielded;
  was_paused_ = true;
  tell_of_rival(profiler);
}

void tracer::tell_of_rival(std::string_view profiler) {
  tell(fmt::format("{} has started, and CUPTI serves one profiler at a time. GPU work is not recorded while it runs, "
                   "and may lack its scopes afterwards. Turn it off for a whole recording.",
                   profiler),
       gap);
}

void tracer::reclaim() {
  const sync::guard lock(mutex_);
  if (!std::exchange(rival_, {}).empty()) {
    was_paused_ = rival_is_idle_ = true;
    begin_if_due();
  }
  if (state_ != state::yielded) return;
  try {
    subscription_.begin();
  } catch (const unavailable&) {
    subscription_.suspend();  // PyTorch keeps its subscription. Records still come, but no launches.
  }
  try {
    begin_activity();
  } catch (const unavailable& error) {
    state_ = state::displaced;
    tell(error.what(), gap);
  }
}

}  // namespace kernlight::cuda
