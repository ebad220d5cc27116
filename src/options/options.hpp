// What a session records. One table is behind the flags of `run`, the environment, `start` and `start_with`.
#pragma once

#include <map>
#include <span>

#include "format/records.hpp"
#include "mode/mode.hpp"

namespace kernlight::options {

using format::u64;

// As the user gave them, by name. Only an option that `repeats` may come twice.
using texts = std::multimap<std::string, std::string>;

// How much is kept. The first four are of Triton's kernels, and `operators` takes in modules and waits.
enum detail : std::uint16_t {
  arguments = 1,
  source = 2,
  addresses = 4,
  tensors = 8,
  operators = 16,
  step_scope = 32,
  memory = 256,
  nvtx = 1024,
  // No option sets these. They say what a session wants at the moment.
  launches = 64,
  pauses_of_host = 128,  // collections and compilations, which are cheap to note
  memory_peaks = 512     // and failures to allocate, which are cheap too
};

// Which part of a run is kept, and when a snapshot is saved.
struct retention {
  u64 max_bytes = 0;  // 0: no cap
  int snapshot_signal = 0;
  std::string slow_scope;
  u64 slow_ns = 0;
  u64 delay_ns = 0, duration_ns = 0;  // 0: to the end
  std::string only_scope;
  std::vector<std::pair<u64, u64>> occurrences;  // first and last, from 0. None: all

  u64 overhead_ppm = 0;  // the budget for bursts, in millionths of the run. 0: none
  bool starts_idle = false;

  bool operator==(const retention&) const = default;
  [[nodiscard]] bool has_budget() const { return overhead_ppm != 0; }
  // What the delay and the duration leave of a session that began then.
  struct stretch {
    u64 first = 0, last = 0;
    [[nodiscard]] bool overlaps(u64 start, u64 end) const { return end >= first && start <= last; }
    [[nodiscard]] bool has(u64 time) const { return overlaps(time, time); }
  };
  [[nodiscard]] stretch kept_from(u64 start) const {
    return {start + delay_ns, duration_ns == 0 ? ~u64{0} : start + delay_ns + duration_ns};
  }
  [[nodiscard]] bool has_windows() const {
    return delay_ns != 0 || duration_ns != 0 || !only_scope.empty() || has_budget();
  }
  [[nodiscard]] bool chooses(u64 occurrence) const;
};

struct recording {
  format::context context = format::context::shadow;
  unsigned kept = arguments | source | operators | memory | nvtx;
  // With `tensors`: the launch whose tensors' contents are kept. Autotuning trials do not count.
  std::string kernel;
  u64 launch = 0;
  std::string step;  // with `step_scope`: the scope or range whose end is that of a step
  modes::selection modes;
  options::retention retention;

  bool operator==(const recording&) const = default;
  [[nodiscard]] bool keeps(unsigned what) const { return (kept & what) == what; }
  // The details that an active session needs. At rest it does without the costly ones.
  [[nodiscard]] unsigned wanted(bool is_resting) const;
};

struct option {
  const char* name;
  // What `run --help` calls its value. A switch has none, and takes "true" or "false".
  const char* value_name;
  const char* help;
  void (*read)(std::string_view text, recording& into);
  enum : std::uint8_t { plain, on_by_default, repeats } kind = plain;

  // Such as "--max-size" or "--no-source".
  [[nodiscard]] std::string flag() const;
};

std::span<const option> all();

// Throws std::invalid_argument, with the remedy.
recording read(const texts& given);

// What in them cannot apply.
void warn_of(const modes::selection& chosen);

// For other processes.
std::string pack(const texts& given);
texts unpack(std::string_view packed);

}  // namespace kernlight::options
