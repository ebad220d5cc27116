// What integrations add to a recording, besides scopes. With no session active each does nothing.
#pragma once

#include "record/threads.hpp"

namespace kernlight::record {

// Names this thread's next launch of `kernel`, and gives it metrics. It is tied to the kernel, so that a launch that
// fails before it reaches the driver leaves its name on no other. Of two hooks that name it, the first does.
metric_place begin_operation(std::string_view kernel, std::string_view name, metrics values) noexcept;
void end_operation() noexcept;

// Of the innermost scope, below the innermost state.
metric_place place_of_scope() noexcept;
// That place within a graph, in a replay that this thread launches now.
metric_place place_in_replay(const metric_place& captured) noexcept;
void add_metrics(const metric_place& place, metrics values) noexcept;

// `metadata` is a JSON object, or empty.
void add_measurement(std::string_view source, std::string_view name, double value, std::string_view metadata) noexcept;

// Describes this thread's next launch of the kernel with that name.
void expect_call(u32 kernel, const format::call& call) noexcept;

// For the scope or operation at `where` that began at `start`.
void push_metrics(thread_state& thread, audience_id audience, position where, u64 start, metrics values);

}  // namespace kernlight::record
