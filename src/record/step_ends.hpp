// Sees steps end while the program runs. A report finds them afterwards, in stream/steps.hpp; a budget cannot wait.
#pragma once

#include <atomic>
#include <vector>

#include "format/hash.hpp"
#include "format/records.hpp"
#include "record/clock.hpp"

namespace kernlight::record {

// What the pacer wants to hear of. The first has the bit of each name.
inline std::atomic<u64> watched_names = 0;
inline std::atomic<bool> pacer_wants_steps = false;

inline u64 bit_of_name(std::string_view name) { return u64{1} << format::hash(name) % 64; }

void tell_pacer_of_scope(u32 path, bool begins) noexcept;

// For every scope that is recorded: before its start is read, and after its end.
inline void pass_scope(u32 path, bool begins) {
  if (watched_names.load(std::memory_order_relaxed) != 0) [[unlikely]]
    tell_pacer_of_scope(path, begins);
}

// Before a range of PyTorch's that Python opens. Returns whether the pacer wants its end.
bool announce_range(std::string_view name) noexcept;
// After the end of a range of PyTorch's.
void pass_range(u32 site) noexcept;

// `kernlight.step()`.
void mark_step() noexcept;

// Of all that could end a step, goes by the kind that a report would prefer.
class step_picker {
 public:
  // `key` tells optimizers apart.
  bool ends_step(format::step_source source, u64 key);

 private:
  format::step_source best_ = format::step_source::none;
  std::vector<u64> stepped_;  // optimizers, since the last step
  u64 last_optimizer_ = 0;
};

}  // namespace kernlight::record
