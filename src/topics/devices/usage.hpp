#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>

#include "format/records.hpp"
#include "stats/busy_time.hpp"

namespace kernlight::topics {

// From the start of a device's first work to the end of its last. Time for which the session was paused is not idle.
struct device_usage {
  std::uint64_t busy_ns = 0, idle_ns = 0;
  bool exact = true;
  std::uint64_t communication_ns = 0, overlapped_ns = 0;  // in collectives, and of that, beside other work

  void fields(auto& visit) { visit(busy_ns, idle_ns, exact, communication_ns, overlapped_ns); }
};

class usage_meter {
 public:
  explicit usage_meter(stats::busy_time::gap_reader on_gaps = {}) : on_gaps_(std::move(on_gaps)) {}

  void add(const format::gpu_work& work, bool is_collective = false) {
    if (work.device >= devices_.size()) [[unlikely]]
      add_devices(work.device + 1);
    device& each = devices_[work.device];
    const std::uint64_t end = work.start + work.duration;
    each.first = std::min(each.first, work.start);
    each.last = std::max(each.last, end);
    if (is_collective || each.apart) [[unlikely]]
      add_apart(each, work.start, end, is_collective);
    if (each.only_working) [[unlikely]]
      each.only_working->add(work.start, end);
    each.working_or_paused.add(work.start, end);
    if (each.next_pause < pauses_added_) [[unlikely]]
      apply_pauses(each, false);
  }
  void add(const format::pause& pause);

  std::map<std::uint64_t, device_usage> finish();

 private:
  struct device {
    [[nodiscard]] stats::busy_time copy_of_working() const;

    stats::busy_time working_or_paused;
    std::optional<stats::busy_time> only_working;          // from the first pause
    std::optional<std::array<stats::busy_time, 2>> apart;  // other work and collectives, from the first of those
    std::uint64_t first = ~std::uint64_t{0}, last = 0, next_pause = 0;
    bool missed_pauses = false;
  };

  static void add_apart(device& each, std::uint64_t start, std::uint64_t end, bool is_collective);
  void add_devices(std::size_t count);
  void apply_pauses(device& each, bool at_end);

  stats::busy_time::gap_reader on_gaps_;
  std::vector<device> devices_;
  // A pause counts for a device only once work after it has been seen, so the latest are kept.
  std::deque<format::pause> pauses_;
  std::uint64_t pauses_added_ = 0;
};

}  // namespace kernlight::topics
