#include "record/memory_log.hpp"

#include <bit>

#include "record/sites.hpp"

namespace kernlight::record {
namespace {

constexpr u32 log_blocks = 1024;
constexpr std::size_t event_words = sizeof(memory_event) / sizeof(u64);
static_assert(std::has_unique_object_representations_v<memory_event>);

}  // namespace

memory_log::memory_log(std::function<void()> wake, std::function<void()> flush)
    : pool_(log_blocks, std::move(wake)), flush_(std::move(flush)) {
  the_memory_log = this;
}

[[gnu::always_inline]] inline void memory_log::push(const memory_event& event) {
  const auto words = std::bit_cast<std::array<u64, event_words>>(event);
  if (!std::apply([this](auto... each) { return queue_.push(each...); }, words))
    miss_memory(memory_event::of_tensors | memory_event::of_driver);
}

[[gnu::always_inline]] inline u64 memory_log::begin_adding() {
  const u64 ticks = now_ticks();
  if (missed_memory.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    push({.ticks = ticks, .what = memory_event::type::missed, .flags = missed_memory.exchange(0)});
    ++memory_epoch;
  }
  return ticks;
}

void memory_log::add(memory_event event) {
  event.audience = current_audience.load(std::memory_order_acquire);
  const sync::guard lock(mutex_);
  event.ticks = begin_adding();
  push(event);
}

void memory_log::add_failure(const memory_event& failure, const std::optional<memory_event>& reading) {
  {
    const sync::guard lock(mutex_);
    const u64 ticks = begin_adding();
    for (std::optional<memory_event> each : {std::optional(failure), reading}) {
      if (each) each->ticks = ticks, each->audience = current_audience, push(*each);
    }
  }
  flush_();
}

void memory_log::drain_into(std::vector<memory_event>& events) {
  queue_.drain([&](std::span<const u64> words) {
    const std::size_t known = events.size();
    events.resize(known + words.size() / event_words);
    std::memcpy(static_cast<void*>(&events[known]), words.data(), words.size_bytes());
  });
}

u32 site_of_allocation() {
  if ((wanted_details.load(std::memory_order_relaxed) & options::pauses_of_host) == 0) return 0;
  thread_state& thread = this_thread();
  return site_within(thread, innermost_call(thread));
}

}  // namespace kernlight::record
