// The hot path of launches.
#pragma once

#include "record/calls.hpp"
#include "record/names.hpp"
#include "record/sites.hpp"

namespace kernlight::record {

inline u32 name_of_kernel(const char* symbol) {
  return symbol != nullptr && current_audience.load(std::memory_order_relaxed) != 0 ? names.intern_resident(symbol) : 0;
}

// Call it also when no session is active: the GPU's record is then known to belong to none.
inline position record_launch(format::operation operation, u32 correlation, u64 name, u32 stream) {
  thread_state& thread = this_thread();
  const audience_id audience = current_audience.load(std::memory_order_acquire);
  position here;
  if (name != 0 && name == thread.operation_kernel) {
    here = thread.operation;
    thread.operation_kernel = 0;
  } else if (audience != 0) {
    here = position_of(thread);
  }
  if (wants_operators()) add_site(thread, here);
  event_header header{event::launch, static_cast<u32>(operation), here.path, audience};
  thread.launched_call = nullptr;
  for (auto& call : thread.calls) {
    if (name == 0 || call.kernel != name) continue;
    call.kernel = 0;
    thread.launched_call = &call;
    header.type = event::described_launch;
    thread.queue.push_with(call.packed.view(), header.pack(), now_ticks(), correlation | name << 32,
                           both(here.python_path, stream), both(here.site, here.inputs));
    return here;
  }
  thread.queue.push(header.pack(), now_ticks(), correlation | name << 32, both(here.python_path, stream),
                    both(here.site, here.inputs));
  return here;
}

// For the graph node that the thread's latest launch became.
inline call_pointer copy_launched_call() {
  const auto* call = this_thread().launched_call;
  return call == nullptr ? nullptr : std::make_shared<packed_call>(call->packed.view());
}

// The launch failed, or was only captured into a graph.
inline void withdraw_launch(u32 correlation) {
  this_thread().queue.push<true>(event_header{event::withdraw}.pack(), now_ticks(), u64{correlation});
}

}  // namespace kernlight::record
