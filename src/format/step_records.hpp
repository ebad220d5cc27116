// The records of steps and of what the host does in them. See records.hpp for the rules of all records.
#pragma once

#include <string_view>

#include "format/columns.hpp"

namespace kernlight::format {

// One call of a PyTorch operator, module, range or node of autograd: the last step of `site` says which. It is written
// when it ends.
struct operator_call {
  static constexpr u64 kind = 26;
  static constexpr std::string_view exported_as = "operators";
  u64 thread = 0, site = 0, start = 0, duration = 0;
  u64 inputs = 0;  // see format/inputs.hpp. 0: it has none, or they are not known
  static void columns(auto& r, auto&& f) {
    f(as::number("thread", r.thread), as::path("site", r.site), as::time("start_ns", delta{r.start}),
      as::number("duration_ns", r.duration), as::name("inputs", r.inputs));
  }
};

enum class wait_cause : std::uint8_t {
  synchronization = 0,
  garbage_collection = 1,
  compilation = 2,
  allocation = 3,
  recording = 4  // kernlight set up the hardware's counters
};

// A stretch in which a thread could launch nothing.
struct host_wait {
  static constexpr u64 kind = 27;
  static constexpr std::string_view exported_as = "waits";
  u64 thread = 0, site = 0, start = 0, duration = 0;
  wait_cause cause = wait_cause::synchronization;
  u64 name = 0;  // such as "cuStreamSynchronize" or "generation 2"
  // It needs no CUPTI, so a session with a budget has it for all steps.
  [[nodiscard]] bool is_cheap_to_note() const {
    return cause == wait_cause::garbage_collection || cause == wait_cause::compilation;
  }
  static void columns(auto& r, auto&& f) {
    f(as::number("thread", r.thread), as::path("site", r.site), as::time("start_ns", delta{r.start}),
      as::number("duration_ns", r.duration), as::number("cause", r.cause), as::name("name", r.name));
  }
};

// The end of a step, as the user has marked it.
struct step_mark {
  static constexpr u64 kind = 28;
  static constexpr std::string_view exported_as = "step_marks";
  u64 time = 0;
  u64 scope = 0, duration = 0;  // for `--step`: that name, and how long the scope was open. 0 for `kernlight.step()`
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::name("scope", r.scope), as::maybe("duration_ns", r.duration));
  }
};

// In the order in which they are preferred.
enum class step_source : std::uint8_t { call = 0, scope = 1, optimizer = 2, profiler = 3, launches = 4, none = 5 };

enum class tracing : std::uint8_t { none = 0, lead_in = 1, whole = 2 };

// Every step of a session with a budget, by the host's clock.
struct paced_step {
  static constexpr u64 kind = 29;
  static constexpr std::string_view exported_as = "paced_steps";
  u64 index = 0, end = 0;
  u64 duration = 0;  // without the time in which tracing was switched. 0: its start is not known
  format::tracing tracing = tracing::none;
  step_source source = step_source::call;
  u64 scope = 0;  // that of `--step`
  static void columns(auto& r, auto&& f) {
    f(as::number("step", delta{r.index}), as::time("end_ns", delta{r.end}), as::number("duration_ns", r.duration),
      as::number("tracing", r.tracing), as::number("source", r.source), as::name("scope", r.scope));
  }
};

// What the bursts of a session with a budget have cost so far.
struct overhead {
  static constexpr u64 kind = 30;
  static constexpr std::string_view exported_as = "overheads";
  static constexpr u64 stays_attached = 1;  // flag: CUPTI is only paused between bursts, and that cost is not counted
  static constexpr u64 is_inactive = 2;     // flag: `inactive` grows from `time` on
  u64 time = 0, bursts = 0, traced = 0;     // the last is a duration
  u64 measured = 0;                         // the cost of bursts of steps, against the steps between them
  u64 assumed = 0;                          // the most that stretches of time are taken to have cost
  u64 step_cost = 0;                        // by how much a traced step is longer
  u64 flags = 0;
  u64 inactive = 0;  // for how long the session has been paused, or outside its delay and duration
  static void columns(auto& r, auto&& f) {
    f(as::time("time_ns", delta{r.time}), as::number("bursts", r.bursts), as::number("traced_ns", r.traced),
      as::number("measured_ns", r.measured), as::number("assumed_ns", r.assumed),
      as::number("step_cost_ns", r.step_cost), as::number("flags", r.flags), as::number("inactive_ns", r.inactive));
  }
};

}  // namespace kernlight::format
