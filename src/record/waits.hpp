// Why a thread was away. With no session that wants them, these do nothing.
#pragma once

#include "record/threads.hpp"

namespace kernlight::record {

// It began at `start_ns` and ends now, at the thread's present site.
void add_wait(format::wait_cause cause, std::string_view name, u64 start_ns) noexcept;

// The waits between these two are part of this one. If it `traces`, so are the operators and modules, which do not run.
void begin_compiling(bool traces) noexcept;
void end_compiling(bool traces, std::string_view name, u64 start_ns) noexcept;

}  // namespace kernlight::record
