#include "record/snapshots.hpp"

#include "record/placement.hpp"

namespace kernlight::record {
namespace {

// The wait lets the scope's GPU work finish. The limit keeps a run that has become slow from filling the disk.
constexpr u64 gpu_lag_ns = 200'000'000, most_slow_ones = 16;
constexpr u64 look_interval_ns = 300'000'000, same_signal_ns = 2'000'000'000;

}  // namespace

snapshot_triggers::snapshot_triggers(const session_plan& plan) : chosen_(plan.options.retention) {
  if (!plan.of_run || chosen_.snapshot_signal == 0) return;
  requests_path_ = snapshot_requests_path(plan.main_path, plan.job);
  requests_ = count_requests();
}

void snapshot_triggers::scope_ran(std::string_view name, u64 start, u64 duration) {
  if (duration <= chosen_.slow_ns || name != chosen_.slow_scope || start <= latest_start_ ||
      slow_ones_ == most_slow_ones)
    return;
  latest_start_ = start;
  if (due_at_ != 0) return;
  due_at_ = now_ns() + gpu_lag_ns;
  ++slow_ones_;
}

void snapshot_triggers::signalled(int signal) {
  if (signal == chosen_.snapshot_signal) trigger(signalled_at_, requested_at_);
}

void snapshot_triggers::look_for_request(bool at_once) {
  if (requests_path_.empty() || (!at_once && now_ns() - looked_at_ < look_interval_ns)) return;
  looked_at_ = now_ns();
  const u64 requests = count_requests();
  if (requests <= requests_) return;
  requests_ = requests;
  trigger(requested_at_, signalled_at_);
}

// One signal may come both ways: to this process, and as a request from `run`. The later of such a pair does nothing.
void snapshot_triggers::trigger(u64& own_time, u64& other_time) {
  if (const u64 other = std::exchange(other_time, 0); other != 0 && now_ns() - other < same_signal_ns) return;
  own_time = now_ns();
  due_at_ = 1;
}

u64 snapshot_triggers::count_requests() const {
  std::error_code none;
  const u64 bytes = file_size(requests_path_, none);
  return none ? 0 : bytes;
}

}  // namespace kernlight::record
