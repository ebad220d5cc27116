#include "record/waits.hpp"

#include "record/losses.hpp"
#include "record/sites.hpp"

namespace kernlight::record {

void add_wait(format::wait_cause cause, std::string_view name, u64 start_ns) noexcept try {
  if ((wanted_details.load(std::memory_order_relaxed) & options::pauses_of_host) == 0) return;
  const u64 end_ns = now_ns();
  thread_state& thread = this_thread();
  if (thread.sites.compiling != 0) return;
  const event_header header{event::wait, static_cast<u32>(cause), site_within(thread, innermost_call(thread)),
                            current_audience.load(std::memory_order_acquire)};
  thread.queue.push(header.pack(), std::min(start_ns, end_ns), end_ns, u64{names.intern(name)});
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

void begin_compiling(bool traces) noexcept try {
  site_stack& sites = this_thread().sites;
  ++sites.compiling;
  sites.tracing += traces ? 1 : 0;
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

void end_compiling(bool traces, std::string_view name, u64 start_ns) noexcept {
  thread_state* thread = current_thread;
  if (thread == nullptr || thread->sites.compiling == 0) return;  // a forked child
  --thread->sites.compiling;
  thread->sites.tracing -= traces ? 1 : 0;
  add_wait(format::wait_cause::compilation, name, start_ns);
}

}  // namespace kernlight::record
