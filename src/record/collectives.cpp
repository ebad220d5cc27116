#include "record/collectives.hpp"

#include <map>

#include "record/losses.hpp"
#include "record/sites.hpp"

namespace kernlight::record {
namespace {

void push_collective(thread_state& thread, format::collective_call call, const void* work, u64 ticks,
                     audience_id audience) {
  const position here = position_of(thread);
  call.thread = thread.id;
  call.path = both(here.path, here.python_path);
  call.site = wants_operators() ? site_within(thread, innermost_call(thread)) : 0;
  thread.queue.push_with({reinterpret_cast<const char*>(&call), sizeof call},
                         event_header{event::collective, 0, 0, audience}.pack(), ticks,
                         u64{reinterpret_cast<std::uintptr_t>(work)});
}

}  // namespace

bool enter_collective(const format::collective_call& call) noexcept try {
  const audience_id audience = current_audience.load(std::memory_order_acquire);
  if (audience == 0) return false;
  thread_state& thread = this_thread();
  if (thread.is_in_collective) return false;
  push_collective(thread, call, nullptr, now_ticks(), audience);
  return thread.is_in_collective = true;
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
  return false;
}

void leave_collective() noexcept {
  thread_state* thread = current_thread;
  if (thread != nullptr && std::exchange(thread->is_in_collective, false))
    thread->queue.push<true>(event_header{event::collective_return}.pack());
}

void begin_host_collective(const format::collective_call& call, const void* work, u64 ticks) noexcept try {
  const audience_id audience = current_audience.load(std::memory_order_acquire);
  if (audience == 0) return;

  push_collective(this_thread(), call, work, ticks, audience);
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

void end_host_collective(const void* work, u64 start_ticks, bool has_failed) noexcept try {
  if (current_audience.load(std::memory_order_relaxed) == 0) return;
  this_thread().queue.push<true>(event_header{event::collective_end, has_failed ? 1U : 0U}.pack(),
                                 u64{reinterpret_cast<std::uintptr_t>(work)}, start_ticks, now_ticks());
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

u64 count_message(u64 channel, format::collective_kind kind, u64 peer) noexcept try {
  struct counts {
    sync::mutex mutex;
    std::map<std::tuple<u64, format::collective_kind, u64>, u64> all GUARDED_BY(mutex);
  };
  static auto* const known = new counts;
  const sync::guard lock(known->mutex);
  return ++known->all[{channel, kind, peer}];
} catch (const std::bad_alloc&) {
  return 0;
}

}  // namespace kernlight::record
