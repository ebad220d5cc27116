// What a thread says of its collectives, sends and receives. collective_writer.hpp joins that to their kernels.
#pragma once

#include "format/collective_records.hpp"
#include "record/threads.hpp"

namespace kernlight::record {

// Brackets a call that launches the collective's kernel, or leaves that to the end of a batch. `call` needs no id,
// thread, path, site or time. The first does nothing and returns false without a session, and within another such call.
bool enter_collective(const format::collective_call& call) noexcept;
void leave_collective() noexcept;

// For one that the host runs. `work` tells it from all others until it has ended, which may be on another thread.
void begin_host_collective(const format::collective_call& call, const void* work, u64 ticks) noexcept;
// A start of 0 stands for the time at which it began.
void end_host_collective(const void* work, u64 start_ticks, bool has_failed) noexcept;

// Sends and receives have no number that both ends share, so each end counts them. A `channel` stands for a group.
u64 count_message(u64 channel, format::collective_kind kind, u64 peer) noexcept;

}  // namespace kernlight::record
