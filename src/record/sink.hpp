#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "format/writer.hpp"
#include "record/calls.hpp"
#include "record/chunk_file.hpp"
#include "record/process.hpp"
#include "record/snapshots.hpp"
#include "record/threads.hpp"
#include "record/windows.hpp"

namespace kernlight::record {

// One session's file. It writes each name before its first use, and turns itself off when a write fails.
class sink {
 public:
  // Creates the file now, and throws file_error, unless the plan is for a process that may record nothing.
  explicit sink(session_plan plan);
  sink(const sink&) = delete;
  sink& operator=(const sink&) = delete;

  // Adds a record of what the program did, after the names in its columns and any others that it refers to.
  template <class Record>
  void add(const Record& record, std::convertible_to<u64> auto... name_ids) {
    has_content_ = true;
    describe(record, name_ids...);
  }
  // The same, if the session keeps what happened at that time.
  template <class Record>
  void add_at(u64 time, const Record& record, std::convertible_to<u64> auto... name_ids) {
    if (!windows_) [[likely]]
      return add(record, name_ids...);
    if constexpr (requires { record.text; }) {
      windows_->hold(time, [=, this, held = record, text = std::string(record.text)]() mutable {
        held.text = text;
        add(held, name_ids...);
      });
    } else {
      windows_->hold(time, [=, this] { add(record, name_ids...); });
    }
  }
  // The call must be in the record's own chunk, so nothing may be sealed between the two.
  template <class Record>
  void add_with_call(Record& record, const packed_call* call, std::convertible_to<u64> auto... name_ids) {
    has_content_ = true;
    stream& into = stream_with_names(record, name_ids...);
    record.call = call == nullptr ? 0 : id_of(*call);
    put(into, record);
  }
  void add_launch(u64 time, format::launch record, const call_pointer& call);
  // These two add nothing to a session without operators.
  void add_operator(const format::operator_call& call) {
    if (!keeps(options::operators)) return;
    has_content_ ? add_at(call.start, call) : add_early_operator(call);
  }
  void add_wait(const format::host_wait& wait);
  // Its time must lie in a window, or between bursts.
  void add_allocation(format::allocation row) {
    if (!keeps(options::operators)) row.site = 0;
    add(row);
  }
  // For a scope or range that has ended.
  void mark_if_step(u32 path, u64 start, u64 duration);
  // These three are for a session with a budget.
  void add_step(const format::paced_step& step);
  void set_bursting(bool is_on, u64 time);
  void add_cost(const format::overhead& cost) { describe_if_room(cost); }

  void add_reading(const format::device_reading& reading);
  void add_artifact(format::artifact entry, std::string_view bytes);

  // Adds a record that does not by itself justify a file.
  template <class Record>
  void describe(const Record& record, std::convertible_to<u64> auto... name_ids) {
    put(stream_with_names(record, name_ids...), record);
  }
  void introduce(const thread_state& thread) {
    if (thread.id != last_thread_) introduce_again(thread);
  }
  void introduce(const format::device& device);
  void note(const std::string& text, u64 flags);

  [[nodiscard]] bool keeps(unsigned what) const { return plan_.options.keeps(what); }
  [[nodiscard]] const modes::selection& modes() const { return plan_.options.modes; }
  bool first_sight_of(u64 owner) { return owners_.insert(owner).second; }
  [[nodiscard]] u32 path_of(position where) const {
    return plan_.options.context == format::context::python ? where.python_path : where.path;
  }

  void set_active(bool active, u64 time);
  [[nodiscard]] bool was_active_at(u64 time) const {
    return time >= resumed_at_ && time < paused_at_ && covers(time, time);
  }
  // Whether a part of that stretch lies in the session's windows. See windows.hpp for when that is known.
  [[nodiscard]] bool covers(u64 start, u64 end) const { return !windows_ || windows_->overlaps(start, end); }
  // Whether it has a budget, and would keep that time if it had none.
  [[nodiscard]] bool is_between_bursts(u64 time) const {
    return windows_ && retention_.has_budget() && windows_->is_within_duration(time);
  }
  void release_held(u64 drain_start) {
    if (windows_) windows_->release(drain_start);
  }

  // For a session whose windows, snapshots or steps depend on a scope.
  [[nodiscard]] bool watches_scopes() const { return watches_scopes_; }
  void scope_began(u32 path, u64 start);
  void scope_ran(u32 path, u64 start, u64 duration, bool has_ended);
  snapshot_triggers& triggers() { return triggers_; }
  // An empty path stands for the next free one. Throws file_error.
  std::filesystem::path snapshot(const std::filesystem::path& path);
  void save_due_snapshot();
  // Otherwise it is a helper's, or perhaps a launcher's.
  [[nodiscard]] bool is_worth_a_snapshot() const {
    return has_content_ || (file_ && process_.role != format::role::rank);
  }

  [[nodiscard]] u64 cap() const { return retention_.max_bytes; }
  // The number of the segment that the next record goes into, from 1. Without a cap none is discarded, and it is 0.
  u64 segment_under_cap() {
    if (lasting_ && segment_is_due_) begin_segment();
    return lasting_ ? segments_ : 0;
  }

  // Writes what has gathered. An idle session writes now and then, to show that it was alive.
  void flush();
  // Leaves the file as a whole recording, to which more may still be added.
  void seal();
  // Also closes the file.
  void finish();
  // The program has started a session of this name too, and expects a file at `path()`.
  void open_for_program();
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  static constexpr u64 never = ~u64{0};

  // Records on their way into chunks, and the names that those chunks can rely on.
  struct stream {
    format::writer writer;
    std::vector<char> defined;
  };

  // Under a cap, what other records refer to goes into lasting chunks; see chunk_file.hpp.
  template <class Record>
  stream& stream_for() {
    if constexpr (requires { Record::is_lasting; }) {
      if (lasting_ && (std::is_same_v<Record, format::content> || has_lasting_room(0, 5))) return *lasting_;
    }
    if (segment_is_due_) [[unlikely]]
      begin_segment();
    return passing_;
  }
  template <class Record>
  stream& stream_with_names(const Record& record, auto... more) {
    stream& into = stream_for<Record>();
    const auto define_column = [&]<class Column>(const Column& column) {
      if constexpr (Column::is_id) define(into, column.held());
    };
    Record::columns(record, [&](const auto&... columns) { (define_column(columns), ...); });
    (define(into, more), ...);
    return into;
  }
  [[nodiscard]] bool has_lasting_room(u64 bytes, u64 tenths) const;

  void put(stream& into, const auto& record) {
    if (failed_) return;
    into.writer.add(record);
    if (into.writer.size_bound() >= chunk_bytes_) [[unlikely]]
      write_chunk(into, 0);
  }
  void define(stream& into, u64 id) {
    if (id >= into.defined.size() || into.defined[id] == 0) [[unlikely]]
      define_with_parents(into, static_cast<u32>(id));
  }
  void define_with_parents(stream& into, u32 id);
  u64 id_of(const packed_call& call);
  void introduce_again(const thread_state& thread);
  void add_early_operator(const format::operator_call& call);
  // Without a file, records only gather, and never so many that they would make one.
  void describe_if_room(const auto& record) {
    if (file_ || has_content_ || passing_.writer.size_bound() < chunk_bytes_ / 2) describe(record);
  }
  void describe_at(u64 time, const auto& record);
  void begin_segment();
  void create_file();
  void take_own_name();
  [[nodiscard]] bool shares_cap() const { return (process_.flags & format::process::shares_cap) != 0; }
  // True if it has deleted a file, which must then be told.
  [[nodiscard]] bool cap_workers(u64 own_bytes) const;
  void write_chunk(stream& from, u64 checkpoint_flags);
  void append_chunk(stream& from, u64 checkpoint_flags);

  session_plan plan_;
  const options::retention& retention_ = plan_.options.retention;
  format::process process_;  // without its texts
  std::filesystem::path path_ = plan_.main_path;
  stream passing_;
  std::optional<stream> lasting_;
  std::optional<chunk_file> file_;
  std::optional<windows> windows_;
  snapshot_triggers triggers_{plan_};
  u64 chunk_bytes_ = format::writer::full_bytes;
  bool has_content_ = false, failed_ = false, segment_is_due_ = false, watches_scopes_ = false;
  bool awaits_name_ = false, segment_is_new_ = true;
  std::unordered_set<u64> threads_, owners_, contents_;
  std::map<u64, std::pair<format::device, std::string>> devices_;  // and their names
  std::unordered_map<u64, u64> calls_;                             // of the open chunk
  std::unordered_set<std::string> notes_;
  u64 last_thread_ = 0, name_bytes_ = 0, snapshots_ = 0, segments_ = 1;
  u64 written_at_ = 0, resumed_at_ = 0, paused_at_ = never;
};

}  // namespace kernlight::record
