// The time of a stream, shared out among work that overlaps on it.
//
// With programmatic dependent launch, a kernel starts early and waits for the one before it. So each instant goes to
// the work that comes first in the file, which is the work that was launched first.
#pragma once

#include <map>
#include <vector>

#include "format/records.hpp"

namespace kernlight::stream {

// Stretches of time. It remembers about a thousand, around those that were added last.
class claimed_time {
 public:
  // Returns how much of it was free, or is forgotten.
  format::u64 claim(format::u64 start, format::u64 duration);
  [[nodiscard]] bool is_known_free(format::u64 start, format::u64 duration) const;

 private:
  struct stretch {
    format::u64 start, end;
  };
  [[nodiscard]] std::ptrdiff_t first_ending_after(format::u64 time) const;

  std::vector<stretch> taken_;             // in order, and apart
  stretch forgotten_{~format::u64{0}, 0};  // around all that it no longer has
};

class stream_time {
 public:
  // Its duration, less what earlier work of its stream has covered. Call it once for each kernel and transfer.
  format::u64 own_ns(const format::gpu_work& work);

 private:
  using key = std::pair<format::u64, format::u64>;
  std::map<key, claimed_time> streams_;
  key latest_key_;
  claimed_time* latest_ = nullptr;
};

}  // namespace kernlight::stream
