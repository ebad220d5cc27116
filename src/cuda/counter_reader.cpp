#include "cuda/counter_reader.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cuda/device_memory.hpp"
#include "cuda/nvml.hpp"
#include "cuda/own_work.hpp"
#include "record/position.hpp"
#include "sync/thread_id.hpp"

namespace kernlight::cuda {
namespace {

constexpr std::chrono::nanoseconds counter_tick = std::chrono::milliseconds(5);
constexpr double share_of_a_core = 0.2;
// The reserve is kept from the scattered launches of a start-up.
constexpr std::int64_t first_credit_ns = 600'000'000, most_credit_ns = 1'000'000'000, reserve_ns = 300'000'000;
constexpr std::uint64_t launches_of_a_busy_tick = 8;
// What a burst costs, over the share of a core.
constexpr double between_bursts_ns = 400e6;

// In bursts. A change of turns holds a launch for some tenths of a second, so turns grow.
double length_of_turn(unsigned turn) { return 4U << std::min(turn / 2, 6U); }

// What the thread has used since it last asked.
std::int64_t take_thread_time() {
  static constinit thread_local std::int64_t before = 0;
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  const std::int64_t now = time.tv_sec * 1'000'000'000 + time.tv_nsec;
  return now - std::exchange(before, now);
}

}  // namespace

counter_reader::counter_reader(record::recorder& recorder, sampler& samples)
    : instrument(recorder),
      samples_(samples),
      thread_("kernlight-count", std::chrono::duration_cast<std::chrono::milliseconds>(counter_tick),
              [this] { tick(); }) {}

void counter_reader::give_up(std::string_view what, const std::exception& cause) noexcept {
  burst_.reset();
  release();
  has_stopped_ = true;
  tell(fmt::format("{}: {} The rest of the recording goes on.", what, cause.what()));
}

void counter_reader::follow(const modes::selection& open, circumstances /*now*/) noexcept {
  wanted_ = open.counters.has_value();
  sync::guard lock(mutex_);
  const bool takes_turns = open.counters && open.samples;
  if (mode_ == open.counters && takes_turns_ == takes_turns) return;
  release();
  mode_ = open.counters, takes_turns_ = takes_turns;
  has_stopped_ = turn_is_over_ = false;
  turns_ = empty_bursts_ = 0, turn_used_ = 0;
  credit_ns_ = first_credit_ns, earned_at_ = record::now_ns();
  lock.unlock();
  if (!open.counters) thread_.stop();
}

void counter_reader::before_work(const work& next) noexcept {
  if (next.is_capturing || next.context == nullptr || record::current_audience.load(std::memory_order_relaxed) == 0)
    return;
  launches_.fetch_add(1, std::memory_order_relaxed);
  try {
    const std::optional<unsigned> device = current_device();
    if (!device || (is_prepared_[*device] && !turn_is_over_)) [[likely]]
      return;
    const setting_up held;
    const sync::guard lock(mutex_);
    const own_calls ours(next.context);
    if (mode_) prepare(*device, turn_is_over_.exchange(false));
  } catch (const std::exception& error) {
    const sync::guard lock(mutex_);
    give_up("cannot read counters", error);
  }
}

void counter_reader::prepare(unsigned device, bool changes_turn) {
  if (changes_turn) release(), ++turns_, turn_used_ = 0;
  if (is_prepared_[device].exchange(true) || has_stopped_ || turns_ % 2 == 1) return;
  samples_.stand_aside(true);
  open(device);
  thread_.start();
  // A short program has no time to wait for the thread.
  if (credit_ns_ > 0) begin_burst();
}

void counter_reader::open(unsigned device) {
  end_burst();
  before_opening_ = read_sensors(device);
  devices_.emplace_front(device, mode_.value_or(modes::counting()).interval_ns);
  stop_before_exit();
}

// CUPTI loads its profiler late, so `exit` destroys that before it ends the sessions, and a burst that is decoded then
// never ends. Before all else it destroys its own thread's objects, which also covers what CUPTI makes later still.
void counter_reader::stop_before_exit() {
  struct stopper {
    ~stopper() {
      if (process != getpid()) return;
      const sync::guard lock(reader.mutex_);
      reader.release();
      reader.has_stopped_ = true;
    }
    counter_reader& reader;
    pid_t process = getpid();
  };
  static const stopper for_any_thread{*this};
  if (sync::thread_id() != getpid()) return;
  static thread_local const stopper for_the_main_thread{*this};
}

void counter_reader::release() noexcept {
  try {
    end_burst();
  } catch (const std::exception& error) {
    tell(fmt::format("the last counters are missing: {}", error.what()));
  }
  if (!devices_.empty()) {
    const own_calls ours(nullptr);
    devices_.clear();
  }
  for (std::atomic<bool>& each : is_prepared_) each = false;
  samples_.stand_aside(false);
}

void counter_reader::yield() noexcept {
  const sync::guard lock(mutex_);
  if (mode_) release();
}

void counter_reader::settle(bool /*gpu_is_quiet*/) noexcept {
  const sync::guard lock(mutex_);
  try {
    end_burst();
  } catch (const std::exception& error) {
    give_up("the counters have stopped", error);
  }
}

void counter_reader::earn() {
  const u64 now = record::now_ns();
  const auto passed = static_cast<double>(now - std::exchange(earned_at_, now));
  credit_ns_ = std::min(most_credit_ns, credit_ns_ + static_cast<std::int64_t>(passed * share_of_a_core));
  credit_ns_ -= take_thread_time();
  if (turns_ % 2 == 1) turn_used_ += passed / between_bursts_ns;
}

void counter_reader::tick() noexcept {
  const sync::guard lock(mutex_);
  try {
    earn();
    if (takes_turns_ && turn_used_ >= length_of_turn(turns_)) turn_is_over_ = true;
    const u64 launches = launches_;
    const bool seems_busy =
        launches - std::exchange(launches_at_tick_, launches) >= launches_of_a_busy_tick || ended_busy_;
    const bool is_due = seems_busy ? credit_ns_ > 0 : launches != launches_at_burst_ && credit_ns_ > reserve_ns;
    if (!burst_ && is_due && !devices_.empty()) begin_burst();
    const u64 now = record::now_ns();
    if (!burst_ || burst_->due > now + 2 * counter_tick.count()) return;
    std::this_thread::sleep_for(std::chrono::nanoseconds(burst_->due - std::min(burst_->due, now)));
    end_burst();
    launches_at_tick_ = launches_;
  } catch (const std::exception& error) {
    give_up("the counters have stopped", error);
  }
}

void counter_reader::begin_burst() {
  const record::audience_id audience = record::current_audience;
  if (audience == 0) return;
  const own_calls ours(nullptr);
  devices_.front().start();
  burst_ = {record::now_ns() + counted_device::most_samples * devices_.front().interval_ns(), audience};
  launches_at_burst_ = launches_;
}

void counter_reader::end_burst() {
  const std::optional<burst> ended = std::exchange(burst_, std::nullopt);
  if (!ended) return;
  const own_calls ours(nullptr);
  std::vector<format::counter_sample> samples = devices_.front().stop();
  devices_.splice(devices_.end(), devices_, devices_.begin());
  judge(samples);
  compare_clocks();
  recorder_.post([audience = ended->audience, samples = std::move(samples)](record::collector& to) {
    for (record::sink* file : to.files_of(audience)) {
      for (const format::counter_sample& each : samples) {
        if (file->modes().counters && file->was_active_at(each.start)) file->add(each);
      }
    }
  });
}

void counter_reader::judge(const std::vector<format::counter_sample>& samples) {
  const auto is_busy = [](const format::counter_sample& each) { return each.values[format::counter::busy_sms] > 0; };
  const auto count = std::ssize(samples);
  ended_busy_ = std::any_of(samples.end() - count / 10, samples.end(), is_busy);
  if (turns_ % 2 == 0) turn_used_ += std::ranges::count_if(samples, is_busy) > count / 20 ? 1 : 0.25;
  empty_bursts_ = count == 0 ? empty_bursts_ + 1 : 0;
  if (empty_bursts_ == 8) {
    tell(
        "the counters overflow before kernlight's thread can stop them, so some are missing. Leave a core free, or "
        "raise the interval.");
  }
}

void counter_reader::compare_clocks() {
  using reading = format::device_reading;
  const std::optional<reading> before = std::exchange(before_opening_, std::nullopt);
  const std::optional<reading> after = before ? read_sensors(static_cast<unsigned>(before->device)) : std::nullopt;
  if (!before || !after) return;
  const bool is_set = (after->reasons & ~before->reasons & reading::set_clocks) != 0;
  const bool has_dropped = after->clock_khz < before->clock_khz / 20 * 19 && (after->reasons & reading::idle) == 0;
  if (!is_set && (!has_dropped || after->throttling() != 0)) return;
  tell(fmt::format("reading counters has changed the clock of GPU {} from {} to {} MHz, so kernel times differ from "
                   "those of a run without them.",
                   after->device, before->clock_khz / 1000, after->clock_khz / 1000),
       0);
}

}  // namespace kernlight::cuda
