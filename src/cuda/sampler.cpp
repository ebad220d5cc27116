#include "cuda/sampler.hpp"

#include <fmt/format.h>

#include "code/cubin.hpp"
#include "code/waits.hpp"
#include "cuda/own_work.hpp"
#include "record/losses.hpp"
#include "record/position.hpp"

namespace kernlight::cuda {
namespace {

constexpr std::chrono::milliseconds drain_interval{50};
constexpr std::uint64_t window_ns = 1'000'000'000;
constexpr std::size_t most_rows = 1U << 18, most_ready_windows = 8;
constexpr unsigned sustainable_exponent = 16, largest_exponent = 31;
// So many give no more samples at the default interval than CUPTI can take.
constexpr std::uint64_t few_sms = 4;

}  // namespace

sampler::sampler(record::recorder& recorder, std::function<void()> on_refusal)
    : instrument(recorder),
      on_refusal_(std::move(on_refusal)),
      thread_("kernlight-pcs", drain_interval, [this] { poll(false); }) {}

void sampler::give_up(std::string_view what, const std::exception& cause) {
  tell(fmt::format("{}: {} The rest of the recording goes on, but may lack the GPU work of the next moment.", what,
                   cause.what()));
  on_refusal_();
}

void sampler::follow(const modes::selection& open, circumstances now) noexcept {
  const std::optional<modes::sampling>& mode = open.samples;
  if (!is_wanted()) comes_late_ = now.cupti_came_first;
  wanted_ = mode.has_value();
  sync::guard lock(mutex_);
  mode_ = mode;  // first, so that no launch starts again what is stopped below
  lock.unlock();
  if (mode) return;
  thread_.stop();
  stop(nullptr);
  cubins_.clear();
  has_seen_wide_ = false;
}

void sampler::module_seen(std::uint32_t id, std::string_view cubin, bool /*is_loading*/) noexcept try {
  if (is_wanted()) cubins_.keep(id, cubin);
} catch (const unavailable&) {
  return;  // the first launch says why there is no sampling
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

void sampler::before_work(const work& next) noexcept {
  const auto [context, is_capturing, ctas] = next;
  static constinit thread_local std::pair<CUcontext, unsigned> latest;
  const record::audience_id audience = record::current_audience.load(std::memory_order_relaxed);
  capturing_.store(is_capturing, std::memory_order_relaxed);
  if (is_capturing || context == nullptr || stands_aside_.load(std::memory_order_relaxed)) return;
  if (audience == 0) {
    if (u64 none = no_launch; launched_for_.load(std::memory_order_relaxed) == none)
      launched_for_.compare_exchange_strong(none, 0);
    return;
  }
  launched_for_.store(audience, std::memory_order_relaxed);
  const bool is_first_wide = ctas > few_sms && !has_seen_wide_.load(std::memory_order_relaxed);
  if (latest == std::pair(context, version_.load(std::memory_order_relaxed)) && !is_first_wide) [[likely]]
    return;

  const setting_up held;
  const sync::guard lock(mutex_);
  try {
    if (!mode_ || stands_aside_) return;
    const bool serialized = mode_->serialized;
    latest = {context, version_};
    if (is_first_wide) has_seen_wide_ = true;
    for (source& each : sources_) {
      if (each.hardware.exponent() >= exponent_for(each)) continue;
      const own_calls ours(each.hardware.context());
      slow_down(each);
    }
    if (!tried_.insert(context).second) return;
    const own_calls ours(context);
    std::list<source> added;
    source& each = added.emplace_back(context, serialized);
    each.hardware.enable(exponent_for(each));
    each.open = {.start = record::now_ns(), .audience = audience};
    sources_.splice(sources_.end(), added);
    thread_.start();
  } catch (const std::exception& error) {
    give_up("cannot sample PCs", error);
  }
}

sampled_context::reader sampler::adder(source& each) {
  return [&counts = each.open.counts](const sampled_context::stall& at) {
    counts[{at.cubin, at.function, at.offset, at.reason, at.correlation}] += at.count;
  };
}

// Samples come late and without times. They go to the sessions that were active at the latest launch.
void sampler::poll(bool closes_windows) noexcept {
  const sync::guard lock(mutex_);
  const u64 audience = launched_for_.exchange(no_launch);
  for (source& each : sources_) try {
      const own_calls ours(each.hardware.context());
      if (audience != no_launch && audience != each.open.audience) {
        close_window(each);
        each.open.audience = static_cast<record::audience_id>(audience);
      }
      const bool kept_up = each.hardware.drain(adder(each));
      if (!kept_up) {
        const u64 period = u64{1} << each.hardware.exponent();
        tell(fmt::format(
            "PC samples came faster than CUPTI could take them at {} cycles, so some are missing, and later "
            "ones are further apart. For a busy GPU, use pcsampling:interval={}.",
            period, std::max(4 * period, u64{1} << sustainable_exponent)));
        if (!closes_windows && !capturing_) slow_down(each);
      }
      if (closes_windows || record::now_ns() - each.open.start >= window_ns || each.open.counts.size() >= most_rows)
        close_window(each);
    } catch (const std::exception& error) {
      each.hardware.disable(adder(each));
      give_up("PC sampling has stopped", error);
    }
}

// An overflow cannot be met in time, because a change waits for all the work that the GPU has queued.
unsigned sampler::exponent_for(const source& each) const {
  const modes::sampling mode = mode_.value_or(modes::sampling());
  const bool adapts =
      !mode.is_chosen && !mode.serialized && has_seen_wide_ && each.hardware.multiprocessors() > few_sms;
  return adapts ? sustainable_exponent : mode.exponent();
}

void sampler::slow_down(source& each) {
  each.hardware.disable(adder(each));
  close_window(each);
  each.hardware.enable(std::clamp(each.hardware.exponent() + 2, sustainable_exponent, largest_exponent));
}

void sampler::close_window(source& each) {
  const u64 now = record::now_ns();
  if (comes_late_ && each.hardware.has_many_unplaced()) {
    tell(
        "some PC samples are missing: CUPTI cannot place them in kernels that ran while it was attached and sampling "
        "was off. Sample in the process's first session, or with `kernlight run --mode pcsampling`.");
  }
  window full = std::exchange(each.open, {.start = now, .audience = each.open.audience});
  if (full.counts.empty()) return;
  full.end = now;
  full.device = each.hardware.device();
  full.period = u64{1} << each.hardware.exponent();
  sync::guard lock(ready_mutex_);
  if (ready_.size() < most_ready_windows) {
    ready_.push_back(std::move(full));
  } else {
    for (const auto& [key, count] : full.counts) record::count_loss(record::loss::samples, count);
  }
  lock.unlock();
  recorder_.wake();
}

// CUPTI's own threads hold the newest samples for some tens of milliseconds, and only ending the range frees the last.
void sampler::settle(bool gpu_is_quiet, CUcontext only) noexcept {
  if (!is_wanted()) return;
  if (thread_.running()) std::this_thread::sleep_for(drain_interval);
  poll(true);
  if (gpu_is_quiet) stop(only);
}

void sampler::stand_aside(bool does) noexcept {
  if (stands_aside_.exchange(does) || !does) return;
  poll(true);
  stop(nullptr);
}

void sampler::stop(CUcontext only) noexcept try {
  const sync::guard lock(mutex_);
  ++version_;
  std::erase_if(tried_, [&](CUcontext each) { return only == nullptr || each == only; });
  sources_.remove_if([&](source& each) {
    mutex_.assume_held();
    if (only != nullptr && each.hardware.context() != only) return false;
    const own_calls ours(each.hardware.context());
    each.hardware.disable(adder(each));
    close_window(each);
    return true;
  });
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

std::function<void(record::collector&)> sampler::take_records() {
  const sync::guard lock(ready_mutex_);
  return [this, ready = std::exchange(ready_, {})](record::collector& to) {
    for (const window& full : ready) write(full, to);
  };
}

void sampler::write(const window& full, record::collector& to) {
  const std::vector<record::sink*> of_window = to.files_of(full.audience);
  const record::u32 barrier = record::names.intern("barrier");
  std::pair<u64, record::u32> current;
  std::shared_ptr<const std::string> its_cubin;
  std::string_view its_code;
  for (const auto& [key, count] : full.counts) {
    auto [cubin, function, offset, reason, correlation] = key;
    if (std::exchange(current, {cubin, function}) != std::pair(cubin, function)) {
      its_cubin = cubins_.find(cubin);
      its_code = its_cubin ? code::machine_code(*its_cubin, record::names[function].text) : "";
    }
    if (reason == barrier && code::waits_for_tensor_cores(its_code, offset)) reason = record::names.intern("gmma");
    const record::indexed_launch* launch = correlation == 0 ? nullptr : to.launch_of(correlation);
    for (record::sink* file : launch != nullptr ? to.files_of(launch->audience) : of_window) {
      if (!file->modes().samples) continue;
      if (!(launch != nullptr ? file->covers(launch->time, launch->time) : file->covers(full.start, full.end)))
        continue;
      cubins_.write(*file, cubin, function);
      const u64 path = launch != nullptr ? file->path_of(launch->where) : 0;
      file->add(format::stall{full.start, full.end - full.start, full.device, full.period, cubin, function, offset,
                              reason, count, launch != nullptr ? launch->id : 0, path});
    }
  }
}

}  // namespace kernlight::cuda
