#pragma once

#include "record/process.hpp"

namespace kernlight::record {

// When a session saves a snapshot by itself.
class snapshot_triggers {
 public:
  explicit snapshot_triggers(const session_plan& plan);

  // For a scope that has ended or is still open. One occurrence counts once.
  void scope_ran(std::string_view name, u64 start, u64 duration);
  void signalled(int signal);
  // Looks whether `kernlight run` has had the signal. A busy file system is asked only now and then.
  void look_for_request(bool at_once);

  [[nodiscard]] bool is_due(u64 now) const { return due_at_ != 0 && due_at_ <= now; }
  void done() { due_at_ = 0; }

 private:
  void trigger(u64& own_time, u64& other_time);
  [[nodiscard]] u64 count_requests() const;

  const options::retention& chosen_;
  u64 due_at_ = 0, latest_start_ = 0, slow_ones_ = 0;
  std::filesystem::path requests_path_;
  u64 requests_ = 0, looked_at_ = 0, signalled_at_ = 0, requested_at_ = 0;
};

}  // namespace kernlight::record
