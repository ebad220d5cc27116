// How the tracer lets go of CUPTI, after the last session and while all rest.
#include <fmt/format.h>

#include "cuda/tracer.hpp"
#include "text/say.hpp"

namespace kernlight::cuda {
namespace {

using namespace std::chrono_literals;

// Each time that CUPTI is attached and finalized, it loses 0.6 MB of the GPU's memory.
constexpr unsigned most_finalizations = 256;

}  // namespace

void tracer::detach(bool process_ends) {
  const sync::guard lock(mutex_);
  timer_.stop(), sensors_.stop();
  for (instrument* each : subscription_.instruments()) each->close(gpu_is_quiet_ && !process_ends);
  is_wanted_ = false;
  if (state_ == state::waiting) state_ = state::idle, notes_.graphs.clear();
  if (state_ == state::idle) return;
  if (process_ends) return buffers_.close();

  const bool alone = state_ == state::tracing && subscription_.subscribed();
  if (state_ == state::tracing) end_activity();
  release(false);
  alone && gpu_is_quiet_ && can_finalize() && !bystanders_.any() ? finalize_cupti() : stay_attached(alone);
  state_ = state::idle;
}

// The records must have ended.
void tracer::release(bool keeps_graphs, std::chrono::milliseconds patience) {
  timer_.stop();
  buffers_.close();
  subscription_.end(patience);
  // Records point at names in CUPTI's memory, so none may be left when it ends.
  recorder_.collect();
  recorder_.post([](record::collector& to) { to.forget_launches(); });
  recorder_.collect();  // which frees their index
  notes_.forget_ids(keeps_graphs);
  own_streams_.set_traced(false);
}

// Only cuptiFinalize makes launches as cheap as before. It destroys the context if another thread launches meanwhile,
// and has done so when a graph was replayed during an earlier pause.
bool tracer::can_finalize() const {
  return !was_paused_ && !subscription_.has_left_a_callback() && cupti().can_restart() &&
         finalizations_ < most_finalizations;
}

void tracer::finalize_cupti() {
  cupti().finalize();
  ++finalizations_;
  subscription_.expect_no_others();
}

void tracer::stay_attached(bool is_ours) {
  if (std::exchange(was_paused_, true) || !is_ours) return;
  text::say(fmt::format(
      "tracing has stopped, but CUPTI stays attached, because {}. Each launch keeps about half of the cost of "
      "recording.",
      finalizations_ >= most_finalizations
          ? "it loses some of the GPU's memory each time that it is removed"
          : "removing it beside other threads or unfinished GPU work could crash the program"));
}

// Nothing if CUPTI has to be stopped, and that is possible now.
std::optional<tracer::rest> tracer::rest_at_once() {
  if (state_ == state::idle || state_ == state::waiting || !still_ours()) {
    is_wanted_ = false;
    return rest{rest::free};
  }
  const bool is_in_use = subscription_.capturing() || subscription::is_within_hook() ||
                         std::ranges::any_of(subscription_.instruments(), &instrument::is_wanted);
  return is_in_use ? std::optional(rest{}) : std::nullopt;
}

tracer::rest tracer::let_go(const moment& now) {
  const sync::guard lock(mutex_);
  if (const auto outcome = rest_at_once()) return *outcome;
  if (!can_finalize() || !subscription_.subscribed()) return pause_locked(now.patience);
  if (late_gpu_.valid() && late_gpu_.wait_for(0s) != std::future_status::ready) return {};
  if (bystanders_.any() && (!now.holds_interpreter || std::chrono::steady_clock::now() - began_ < now.least_watch ||
                            bystanders_.any_launches(subscription_.launchers()))) {
    return {};
  }
  const record::u64 began = record::now_ns();
  const bool has_finished = wait_for_gpu(now.patience);
  const record::u64 waited_ns = record::now_ns() - began;
  if (!has_finished || !bystanders_.all_sleep() || bystanders_.any_launches(subscription_.launchers()))
    return {rest::refused, waited_ns};
  describe_new_devices();
  end_activity();
  return {begin_rest(true, subscription::usual_patience), waited_ns};
}

tracer::rest tracer::pause(std::chrono::milliseconds patience) {
  const sync::guard lock(mutex_);
  const auto outcome = rest_at_once();
  return outcome ? *outcome : pause_locked(patience);
}

// It does not synchronize, which would break a capture that another thread begins just now.
tracer::rest tracer::pause_locked(std::chrono::milliseconds patience) {
  const record::u64 began = record::now_ns();
  describe_new_devices();
  end_activity(patience);
  const record::u64 waited_ns = record::now_ns() - began;
  return {begin_rest(false, patience), waited_ns};
}

// The records must have ended.
tracer::rest::outcome tracer::begin_rest(bool is_quiet, std::chrono::milliseconds patience) {
  has_settled_ = true;
  const bool is_ours = subscription_.subscribed();
  release(true, patience);
  const bool finalizes = is_quiet && can_finalize();
  finalizes ? finalize_cupti() : stay_attached(is_ours);
  state_ = state::waiting, is_wanted_ = false;
  return finalizes ? rest::free : rest::paused;
}

}  // namespace kernlight::cuda
