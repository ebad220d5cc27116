#pragma once

#include <unistd.h>

#include <map>

#include "record/gpu_source.hpp"
#include "record/pacer.hpp"
#include "record/periodic_thread.hpp"
#include "sync/mutex.hpp"

namespace kernlight::record {

inline constexpr std::chrono::milliseconds collect_interval{200};

inline constexpr session_id all_sessions = 0;

struct session_info {
  session_id id = 0;
  session_plan plan;
  std::filesystem::path path;
  bool active = true;
  bool is_resting = false;       // it does without the costly sources for now; see pacer.hpp
  bool needs_all_ranges = true;  // of PyTorch's, to find the one of `--step`
  bool resumed = false;          // by the `start` that returned this
  bool is_lent = false;          // it is that of `kernlight run`, and the program has started it too
};

// The sessions of a process, and the thread that writes them.
class recorder {
 public:
  using gpu_factory = std::function<std::unique_ptr<gpu_source>(recorder&)>;

  struct listener {
    void (*on_details)() = [] {};     // the pacer has changed `wanted_details`
    void (*on_first_work)() = [] {};  // of a forked child
  };

  // Makes itself the recorder that threads write to. It must then live as long as they do.
  recorder(const gpu_factory& make_gpu, listener to, u32 pool_blocks = 2048);

  // Resumes the session with that path, if there is one. It is then an error if an option was given and differs,
  // unless that session is `kernlight run`'s, of which the program knows nothing: it then gets one of its own.
  session_info start(session_plan plan);
  void set_active(session_id session, bool active, caller from = caller::program) EXCLUDES(table_mutex_);
  // Returns the files. An empty path stands for the next of NAME.snapshotN.klt. Throws as `start` does.
  std::vector<std::filesystem::path> snapshot(session_id session, const std::filesystem::path& path);
  // As for a snapshot signal, a process that has recorded nothing saves none.
  std::optional<std::filesystem::path> snapshot_if_any(session_id session);
  // Puts what has been recorded into the files. They then have the work of all launches before the time that it
  // returns. It `waits` for the GPU, or else leaves out what has not finished.
  u64 flush(bool waits) EXCLUDES(collecting_);
  // Both return the sessions that they ended. The first only seals a session that is lent.
  std::vector<session_info> finalize(session_id session);
  std::vector<session_info> finalize_at_exit() noexcept;
  // The process is ending with an error. Marks the files of the sessions that have just ended.
  void note_failure() noexcept;
  // For a signal handler: has the writer thread finalize, and waits a bounded time for that.
  void finalize_from_signal() noexcept;

  // An exec runs no exit handlers, and may fail. So the files are sealed, and nothing is written until `after_exec`.
  // Both are safe in a signal handler and after vfork.
  void before_exec() noexcept;
  void after_exec() noexcept;
  // Puts our signal handlers back where the program has taken them away.
  void follow_signals() EXCLUDES(table_mutex_);

  // For a process that only serves another, as a DataLoader's worker does.
  void leave_out_operators() EXCLUDES(table_mutex_);
  // It is a forked child that has recorded nothing yet.
  [[nodiscard]] bool is_dormant() const { return writer_due_; }

  std::vector<session_info> sessions() EXCLUDES(table_mutex_);

  record::pacer& pace() { return pacer_; }
  // For the pacer.
  void set_resting(session_id session, bool is_resting) EXCLUDES(table_mutex_);
  void do_without_ranges(session_id session) EXCLUDES(table_mutex_);
  [[nodiscard]] u64 launches_seen() const { return launches_seen_; }

  // For the GPU source, from any thread.
  void post(std::function<void(collector&)> command) { collector_.post(std::move(command)); }
  void note(std::string text, u64 flags);
  void wake() noexcept;
  // Adds the GPU records that are ready, before it returns.
  void collect() EXCLUDES(collecting_);

  // Hold it across a fork. The child abandons this recorder, makes another and passes this one to `inherit`.
  sync::mutex& table_mutex() { return table_mutex_; }
  void inherit(const recorder& parent) NOT_ANALYSED;

 private:
  // How long queued GPU work is waited for. A kernel may be hung, or may be waiting for the host.
  static constexpr std::chrono::seconds patience_in_finalize{60}, patience_at_exit{10}, patience_in_signal{1};

  session_info add_session(const session_plan& plan, std::optional<session_id> inherited, bool active)
      EXCLUDES(table_mutex_);
  void publish_audience() REQUIRES(table_mutex_);
  modes::selection open_modes() EXCLUDES(table_mutex_);
  std::vector<session_info> end_sessions(session_id which, std::chrono::milliseconds patience, bool process_ends)
      REQUIRES(control_);
  std::optional<session_info> resume(session_plan& plan) REQUIRES(control_);
  void seal(const std::vector<session_info>& chosen, std::chrono::milliseconds patience) REQUIRES(control_);
  void wait_for_writer(const std::atomic<bool>& done) noexcept;
  void wait_for_flush() noexcept;
  void save_due_snapshots() EXCLUDES(collecting_);
  // Each holds what has been recorded so far. It does not wait for the GPU.
  void with_current_files(const std::vector<session_id>& chosen, const std::function<void(sink&)>& use)
      EXCLUDES(collecting_);
  void collect_locked() REQUIRES(collecting_);
  void work() noexcept;

  thread_registry threads_;
  collector collector_{threads_};
  periodic_thread writer_;
  std::unique_ptr<gpu_source> gpu_;
  record::pacer pacer_{*this, *gpu_};
  listener to_;

  // For a whole start or finalize, which may wait for the GPU.
  sync::timed_mutex control_{sync::level::session_control};
  // For all of `collector_` but `post`. It may wait for the disk.
  sync::mutex collecting_ ACQUIRED_AFTER(control_){sync::level::collecting};
  // Held briefly, and across a fork.
  sync::mutex table_mutex_ ACQUIRED_AFTER(collecting_){sync::level::session_table};
  std::map<session_id, session_info> sessions_ GUARDED_BY(table_mutex_);
  std::deque<std::pair<u64, session_info>> last_ended_ GUARDED_BY(table_mutex_);  // and when
  std::map<std::vector<session_id>, audience_id> audiences_ GUARDED_BY(table_mutex_);
  session_id last_session_ GUARDED_BY(table_mutex_) = 0;
  audience_id last_audience_ GUARDED_BY(table_mutex_) = 0;
  unsigned left_out_ GUARDED_BY(table_mutex_) = 0;  // details
  u64 flushed_at_ GUARDED_BY(collecting_) = 0;
  u64 settled_at_ GUARDED_BY(collecting_) = 0;  // see `flush`
  std::atomic<bool> writer_due_ = false, dying_ = false, last_words_written_ = false;
  std::atomic<u64> launches_seen_ = 0, flushes_asked_ = 0, flushes_done_ = 0, gave_up_flush_ = 0;
  std::atomic<bool> first_work_is_due_ = false;
  std::atomic<bool> exec_is_due_ = false, sealed_for_exec_ = false;
  const pid_t pid_ = getpid();
  bool failure_told_ = false;
};

}  // namespace kernlight::record
