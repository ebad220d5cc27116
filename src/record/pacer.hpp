// Keeps the costly sources, which are CUPTI, operators and arguments, on only while some session wants them.
//
//   awake --no session wants them--> lingering --a quiet moment--> at rest --a session wants them--> awake
//
// CUPTI is fully on while it lingers, because it is not safe to let go of one that has been paused. It is paused only
// when quiet moments do not come.
#pragma once

#include <map>

#include "record/bursts.hpp"
#include "record/gpu_source.hpp"
#include "record/periodic_thread.hpp"

namespace kernlight::record {

class recorder;
struct session_info;

// Who makes a call.
enum class caller : std::uint8_t {
  outsider,  // a thread of kernlight's
  program,   // a thread of the program, outside CUDA
  library    // the same, but perhaps under some lock, so that it may not wait for Python's
};

class pacer {
 public:
  // Makes itself the current one.
  pacer(recorder& owner, gpu_source& gpu);
  static pacer* current();

  // Whether a new session begins without the costly sources.
  static bool starts_at_rest(const options::recording& chosen);

  void add(const session_info& session) EXCLUDES(mutex_);
  void remove(session_id session) EXCLUDES(mutex_);
  // `publish` is called once the sources are ready.
  void set_active(session_id which, bool active, caller from, const std::function<void()>& publish) EXCLUDES(mutex_);
  // Hooks have come or gone.
  void reconsider() EXCLUDES(mutex_);

  // Around the capture of a graph. Its nodes get their scopes and operators only if it is traced.
  void hold(bool begins) EXCLUDES(mutex_);

  // See step_ends.hpp.
  void end_step(format::step_source source, u64 key, caller from = caller::program) EXCLUDES(mutex_);
  // For a scope or range that is seen without a lasting callback of PyTorch's. Returns whether it ends a step.
  bool announce(std::string_view name) EXCLUDES(mutex_);
  void end_range(std::string_view name) EXCLUDES(mutex_);
  void pass_scope(std::string_view name, bool begins) EXCLUDES(mutex_);

  // Starts the thread if there is work for it. A forked child puts that off.
  void start();
  void stop() EXCLUDES(mutex_);

 private:
  struct paced {
    options::recording options;
    u64 start = 0;
    bool is_active = true, wants_sources = true;
    u64 occurrences = 0, open_scopes = 0, left_at = 0;  // for `only`

    [[nodiscard]] bool is_near_window(u64 now) const;
  };

  void tick() noexcept EXCLUDES(mutex_);
  void update(caller from, const std::function<void()>& publish = {}) REQUIRES(mutex_);
  void wake(caller from) REQUIRES(mutex_);
  void follow_bursts(u64 now) REQUIRES(mutex_);
  void publish_watches() REQUIRES(mutex_);
  bursts::circumstances circumstances_at(u64 now) REQUIRES(mutex_);
  bool is_step_scope(std::string_view name) EXCLUDES(mutex_);
  void seek_rest(caller from) EXCLUDES(mutex_);
  std::chrono::milliseconds patience() REQUIRES(mutex_);
  void try_rest(bool holds_interpreter) noexcept EXCLUDES(mutex_);
  void take(const gpu_source::rest& outcome, u64 since) REQUIRES(mutex_);
  void watch_lingering(u64 now) REQUIRES(mutex_);

  recorder& recorder_;
  gpu_source& gpu_;
  periodic_thread thread_;
  std::atomic<bool> has_work_ = false, rest_is_due_ = false, wake_is_due_ = false, call_is_pending_ = false;

  // It is never held while waiting for Python's lock.
  sync::mutex mutex_{sync::level::pacer};
  std::map<session_id, paced> sessions_ GUARDED_BY(mutex_);
  std::optional<bursts> bursts_ GUARDED_BY(mutex_);
  session_id budgeted_ GUARDED_BY(mutex_) = 0;
  unsigned holds_ GUARDED_BY(mutex_) = 0;
  bool is_awake_ GUARDED_BY(mutex_) = false;
  bool is_bursting_ GUARDED_BY(mutex_) = false;
  bool stays_attached_ GUARDED_BY(mutex_) = false;
  u64 unwanted_since_ GUARDED_BY(mutex_) = 0;        // 0: they are wanted
  bool is_or_was_awake_ GUARDED_BY(mutex_) = false;  // since then
  bool toggles_quickly_ GUARDED_BY(mutex_) = false;
  u64 launches_seen_ GUARDED_BY(mutex_) = 0;
  u64 lingered_ns_ GUARDED_BY(mutex_) = 0;  // while the program launched
};

}  // namespace kernlight::record
