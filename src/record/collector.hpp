#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "record/collective_writer.hpp"
#include "record/launch_index.hpp"
#include "record/memory_writer.hpp"
#include "sync/mutex.hpp"

namespace kernlight::record {

using session_id = u64;

// Where a graph's node was captured: `path`, while the capture itself began at `base`.
struct captured_at {
  position base, path;
  bool known = false;
  call_pointer call;
  u32 correlation = 0;  // of the launch that became the node
};

// Turns the events of all threads, and the GPU's records, into the records of each session's file.
// One thread at a time may use it, except for `post`.
class collector {
 public:
  explicit collector(thread_registry& threads) : threads_(threads) {}

  // From any thread. Commands run in order, before any event that was pushed after them.
  void post(std::function<void(collector&)> command);

  void open(session_id session, std::shared_ptr<sink> file);
  void define_audience(audience_id id, const std::vector<session_id>& members);
  void set_active(session_id session, bool active, u64 time);
  // Ends the session's open scopes and completes its file, whose path it returns.
  std::filesystem::path close(session_id session, u64 end);

  // `signals` has a bit for each that has come, from signal 1 on.
  std::vector<session_id> snapshots_due(u64 signals);
  void note(const std::string& text, u64 flags);
  void describe(format::device device, const std::string& name);
  // For commands. A session that has ended has none.
  [[nodiscard]] std::vector<sink*> files_of(audience_id id) const;
  [[nodiscard]] sink* file_of(session_id session) const;
  // Those with a mode for probes. If none has one, the probes are a CUDA binary's own, and are for all.
  [[nodiscard]] std::vector<sink*> files_for_probes() const;
  void add(const format::gpu_clock& clock) const;

  void drain_threads();

  // Call these only after a `drain_threads` that began when the GPU's record already existed.
  void add(format::kernel kernel, u32 correlation, const captured_at& node);
  void add(format::transfer transfer, u32 correlation, const captured_at& node);
  void add_untimed(u32 correlation);
  const indexed_launch* launch_of(u32 correlation) { return launches_.find(correlation); }
  [[nodiscard]] u64 launches_seen() const { return last_launch_; }
  // The time of the first launch from `since` on whose kernels may still come, or the end of time.
  [[nodiscard]] u64 first_unanswered(u64 since) const { return launches_.first_unanswered(since, latest_answered_); }
  // Correlation ids start again when CUPTI does.
  void forget_launches() { launches_ = {}; }

  // Puts everything drained so far on disk, scopes that are still open included.
  void flush();

 private:
  struct open_scope {
    u64 start_ticks, start, thread;
    u32 path, detail;
    audience_id audience;
    bool announced = false;
  };
  struct early_exit {
    event_header header;
    u64 start_ticks, end_ticks;
  };
  using open_scopes = std::multimap<std::pair<u64, u32>, open_scope>;

  void run_commands();
  const std::vector<sink*>& sinks_of(audience_id id) {
    if (id != cached_audience_) [[unlikely]]
      cache_audience(id);
    return cached_sinks_;
  }
  void cache_audience(audience_id id);
  void consume(const thread_state& thread, std::span<const u64> words);
  void on_enter(const thread_state& thread, event_header header, u64 start_ticks);
  bool on_exit(const event_header& header, u64 start_ticks, u64 end_ticks);
  static void on_text(const thread_state& thread, event_header header, std::string_view piece);
  void on_metric(const thread_state& thread, event_header header, u64 start_ticks, u64 name_and_path, u64 value);
  void on_operation(const thread_state& thread, event_header header, const u64* words);
  void on_measurement(const thread_state& thread, event_header header, const u64* words);
  void on_call(event_header header, u64 thread, u64 start_ticks, u64 end_ticks, u32 inputs);
  void on_wait(const thread_state& thread, event_header header, const u64* words);
  void on_step(event_header header, u64 ticks);
  void on_paced_step(event_header header, const u64* words);
  void on_launch(const thread_state& thread, event_header header, const u64* words, call_pointer call);
  void on_withdraw(const thread_state& thread, u64 ticks, u32 correlation);
  void write_launch(const thread_state& thread, const indexed_launch& launch, u64 time, u64 flags);
  open_scopes::iterator find_open(event_header header, u64 start_ticks);
  void set_nest_aside();
  static void write_scope(sink& file, const open_scope& scope, u64 end, u64 flags);
  void write_losses();
  template <class Work>
  void add_work(Work& work, u32 correlation, const captured_at& node);

  thread_registry& threads_;
  memory_writer memory_;
  collective_writer collectives_{[this](audience_id id) -> const auto& { return sinks_of(id); }};
  sync::mutex commands_mutex_;
  std::vector<std::function<void(collector&)>> commands_ GUARDED_BY(commands_mutex_);

  std::map<session_id, std::shared_ptr<sink>> sinks_;
  std::unordered_map<audience_id, std::vector<sink*>> audiences_;
  audience_id cached_audience_ = 0;
  std::vector<sink*> cached_sinks_;

  bool watches_scopes_ = false;
  tick_converter clock_;
  // Most scopes are entered and left within one drain, and never get further than `nest_`.
  std::vector<open_scope> nest_;
  open_scopes open_;
  // A scope that was closed on another thread can have its exit drained first.
  std::vector<early_exit> early_exits_;
  call_cache calls_;
  launch_index launches_;
  u64 last_launch_ = 0, drained_at_ = 0, latest_answered_ = 0;
};

}  // namespace kernlight::record
