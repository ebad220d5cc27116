// How sessions end: by a call, at exit, at a fatal signal or before `exec`.
#include <fmt/format.h>

#include "record/ended_files.hpp"
#include "record/recorder.hpp"
#include "sync/soon.hpp"
#include "text/say.hpp"

namespace kernlight::record {
namespace {

// The interrupted thread may hold a lock that the writer needs.
constexpr std::chrono::seconds patience_with_writer{3};

// A `with` block ends its session some time before the error that it lets through ends the process.
constexpr u64 unwinding_ns = 60'000'000'000;
constexpr std::size_t most_remembered = 8;

}  // namespace

std::vector<session_info> recorder::finalize(session_id session) {
  const sync::guard control(control_);
  std::vector<session_info> lent = sessions();
  std::erase_if(lent,
                [&](const auto& each) { return !each.is_lent || (session != all_sessions && each.id != session); });
  for (const session_info& each : lent) set_active(each.id, !each.plan.options.retention.starts_idle);
  if (!lent.empty()) seal(lent, patience_in_finalize);
  std::vector<session_info> ended = end_sessions(session, patience_in_finalize, false);
  follow_signals();
  if (sessions().empty()) {
    writer_due_ = first_work_is_due_ = false;
    writer_.stop();
    pacer_.stop();
  }
  return ended;
}

std::vector<session_info> recorder::finalize_at_exit() noexcept try {
  if (!control_.try_lock_for(patience_at_exit)) return {};
  const sync::guard control(control_, std::adopt_lock);
  return end_sessions(all_sessions, patience_at_exit, true);
} catch (const std::exception& error) {
  text::say(fmt::format("cannot complete the recording: {}. What was flushed stays readable.", error.what()));
  return {};
}

void recorder::note_failure() noexcept {
  const sync::guard lock(table_mutex_);
  for (const auto& [time, each] : last_ended_) {
    if (each.plan.origin == origin::started && now_ns() - time < unwinding_ns)
      mark_as_failed(each.path, each.plan.job.run);
  }
}

void recorder::finalize_from_signal() noexcept {
  if (!writer_.running()) return;
  dying_ = true;
  wait_for_writer(last_words_written_);
}

void recorder::before_exec() noexcept {
  if (getpid() != pid_ || !writer_.running()) return;
  exec_is_due_ = true;
  wait_for_writer(sealed_for_exec_);
}

void recorder::after_exec() noexcept {
  if (getpid() == pid_) sealed_for_exec_ = exec_is_due_ = false;
}

void recorder::wait_for_writer(const std::atomic<bool>& done) noexcept {
  writer_.wake();
  sync::soon([&] { return done.load(); }, patience_with_writer);
}

void recorder::seal(const std::vector<session_info>& chosen, std::chrono::milliseconds patience) {
  gpu_->settle(patience, false);
  const sync::guard lock(collecting_);
  collect_locked();
  collector_.flush();
  for (const session_info& each : chosen) {
    if (sink* file = collector_.file_of(each.id)) file->seal();
  }
}

std::vector<session_info> recorder::end_sessions(session_id which, std::chrono::milliseconds patience,
                                                 bool process_ends) {
  std::vector<session_info> ending = sessions();
  std::erase_if(ending, [&](const session_info& each) {
    return (which != all_sessions && each.id != which) || (!process_ends && each.is_lent);
  });
  if (ending.empty()) return ending;
  // The thread that a signal has interrupted may hold the pacer's lock.
  for (const session_info& each : ending) dying_ ? void() : pacer_.remove(each.id);
  bool none_left = false;
  {
    const sync::guard lock(table_mutex_);
    for (const session_info& ended : ending) {
      const session_id id = ended.id;
      sessions_.erase(id);
      std::erase_if(audiences_, [&](const auto& each) { return std::count(each.first.begin(), each.first.end(), id); });
    }
    none_left = sessions_.empty();
    publish_audience();
  }
  const u64 end = now_ns();
  gpu_->settle(patience, none_left && !process_ends);
  {
    const sync::guard lock(collecting_);
    collect_locked();
    for (session_info& ended : ending) ended.path = collector_.close(ended.id, end);
  }
  {
    const sync::guard lock(table_mutex_);
    for (const session_info& ended : ending) last_ended_.emplace_back(end, ended);
    while (last_ended_.size() > most_remembered) last_ended_.pop_front();
  }
  if (none_left) gpu_->detach(process_ends);
  if (!process_ends) gpu_->follow(open_modes());
  return ending;
}

}  // namespace kernlight::record
