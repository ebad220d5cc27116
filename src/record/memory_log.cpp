#include "record/memory_log.hpp"

#include <bit>

namespace kernlight::record {
namespace {

void push_memory_event(thread_state& thread, memory_event event, u64 ticks) {
  event.ticks = ticks, event.audience = current_audience.load(std::memory_order_acquire);
  const u64 header = event_header{event::memory, 0, 0, event.audience}.pack();
  const auto words = std::bit_cast<std::array<u64, memory_event_words>>(event);
  if (!std::apply([&](auto... each) { return thread.queue.push(header, each...); }, words))
    miss_memory(memory_event::of_tensors | memory_event::of_driver);
}

}  // namespace

void own_up_to_missed_memory(thread_state& thread) {
  if (missed_memory.load(std::memory_order_relaxed) == 0) return;
  push_memory_event(thread, {.what = memory_event::type::missed, .flags = missed_memory.exchange(0)}, now_ticks());
  ++memory_epoch;
}

void add_memory_event(const memory_event& event) {
  thread_state& thread = this_thread();
  own_up_to_missed_memory(thread);
  push_memory_event(thread, event, now_ticks());
}

void add_memory_failure(const memory_event& failure, const std::optional<memory_event>& reading) {
  thread_state& thread = this_thread();
  own_up_to_missed_memory(thread);
  const u64 ticks = now_ticks();
  push_memory_event(thread, failure, ticks);
  if (reading) push_memory_event(thread, *reading, ticks);
  flush_events.load()();
}

}  // namespace kernlight::record
