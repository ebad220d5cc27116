#include "record/sink.hpp"

#include <fmt/format.h>

#include <kernlight/error.hpp>

#include "format/artifacts.hpp"
#include "record/ended_files.hpp"
#include "record/names.hpp"
#include "record/placement.hpp"
#include "text/say.hpp"

namespace kernlight::record {
namespace {

constexpr u64 idle_write_interval_ns = 5'000'000'000;

// Names in use are written again after this much, so a damaged chunk does not take them from the whole file.
constexpr u64 bytes_between_names = 1U << 20;

}  // namespace

sink::sink(session_plan plan) : plan_(std::move(plan)) {
  process_description process(plan_);
  if (plan_.origin != origin::child) look_back(plan_.main_path, process.numbers);
  process_ = process.numbers;
  resumed_at_ = process_.start;
  watches_scopes_ = !retention_.only_scope.empty() || !retention_.slow_scope.empty() || keeps(options::step_scope);
  if (retention_.max_bytes != 0) {
    lasting_.emplace();
    chunk_bytes_ = std::min(chunk_bytes_, retention_.max_bytes / 4);
  }
  describe(process.record());
  if (plan_.always_has_file()) append_chunk(lasting_ ? *lasting_ : passing_, 0);
  if (retention_.has_windows()) windows_.emplace(retention_, resumed_at_);
}

[[gnu::noinline]] void sink::define_with_parents(stream& into, u32 id) {
  if (id >= into.defined.size()) into.defined.resize(id + 1024);
  if (id != 0) {
    const name_table::entry& name = names[id];
    define(into, name.parent);
    name_bytes_ += name.text.size();
    put(into, format::name{id, name.parent, name.role, name.text});
  }
  into.defined[id] = 1;
}

[[gnu::noinline]] u64 sink::id_of(const packed_call& call) {
  if (const auto known = calls_.find(call.key); known != calls_.end()) return known->second;
  format::call record = call.unpack();
  define(passing_, record.hash);
  if (failed_) return 0;
  if (!keeps(options::arguments)) record.arguments = record.metrics = {};
  if (!keeps(options::addresses)) record.addresses = {};
  record.id = calls_.size() + 1;
  passing_.writer.add(record);
  return calls_[call.key] = record.id;
}

void sink::add_launch(u64 time, format::launch record, const call_pointer& call) {
  if (!windows_) [[likely]]
    return add_with_call(record, call.get());
  windows_->hold(time, [=, this]() mutable { add_with_call(record, call.get()); });
}

void sink::describe_at(u64 time, const auto& record) {
  const auto write = [record, this] { describe_if_room(record); };
  windows_ ? windows_->hold(time, write) : write();
}

// A helper process runs operators as it imports the program. It gets a file once it runs a model, or very many.
[[gnu::noinline]] void sink::add_early_operator(const format::operator_call& call) {
  const name_role role = names[low(call.site)].role;
  const bool justifies_file = process_.role != format::role::worker || role == name_role::module ||
                              role == name_role::backward || passing_.writer.size_bound() >= chunk_bytes_ / 2;
  justifies_file ? add_at(call.start, call) : describe_at(call.start, call);
}

void sink::add_wait(const format::host_wait& wait) {
  if (!keeps(options::operators)) return;
  if (!windows_ || !retention_.has_budget() || !wait.is_cheap_to_note()) return describe_at(wait.start, wait);
  if (windows_->is_within_duration(wait.start)) describe_if_room(wait);
}

void sink::add_step(const format::paced_step& step) {
  if (is_between_bursts(step.end)) add(step);
}

void sink::add_reading(const format::device_reading& reading) {
  is_between_bursts(reading.time) ? describe_if_room(reading) : describe_at(reading.time, reading);
}

void sink::set_bursting(bool is_on, u64 time) {
  if (!windows_) return;
  if (!is_on) return windows_->end_burst(time);
  const u64 since = windows_->closed_at();
  windows_->begin_burst(time);
  describe_if_room(format::pause{since, time - std::min(time, since)});
}

// The mark goes by its scope's start, as the scope itself does.
void sink::mark_if_step(u32 path, u64 start, u64 duration) {
  if (keeps(options::step_scope) && names[path].text == plan_.options.step)
    add_at(start, format::step_mark{start + duration, names.intern(plan_.options.step), duration});
}

bool sink::has_lasting_room(u64 bytes, u64 tenths) const {
  const u64 used = (file_ ? file_->lasting_bytes() : 0) + (lasting_ ? lasting_->writer.size_bound() : 0);
  return !lasting_ || used + bytes <= retention_.max_bytes / 10 * tenths;
}

void sink::add_artifact(format::artifact entry, std::string_view bytes) {
  if (lasting_ && !has_lasting_room(bytes.size(), 4) && !lasting_->writer.empty()) write_chunk(*lasting_, 0);
  if (entry.missing.empty() && !has_lasting_room(bytes.size(), 4) && !contents_.contains(format::hash(bytes)))
    entry.missing = "code may take only 40% of the size cap. Raise max_size";
  format::store_artifact(entry, bytes, contents_, [&](const auto& record) { add(record); });
}

[[gnu::noinline]] void sink::introduce_again(const thread_state& thread) {
  last_thread_ = thread.id;
  if (threads_.insert(thread.id).second) describe(format::thread{thread.id, thread.name});
}

void sink::introduce(const format::device& device) {
  if (devices_.try_emplace(device.id, device, device.name).second) describe(device);
}

void sink::note(const std::string& text, u64 flags) {
  if (!notes_.insert(text).second) return;
  has_content_ = has_content_ || (flags & format::note::gap) != 0;
  describe(format::note{text, flags});
}

void sink::set_active(bool active, u64 time) {
  if (!active) {
    paused_at_ = std::min(paused_at_, time);
  } else if (paused_at_ != never) {
    describe(format::pause{paused_at_, time - paused_at_});
    resumed_at_ = time;
    paused_at_ = never;
  }
}

void sink::scope_began(u32 path, u64 start) {
  if (windows_ && windows_->entered(names[path].text, start))
    describe(format::pause{windows_->closed_at(), start - windows_->closed_at()});
}

void sink::scope_ran(u32 path, u64 start, u64 duration, bool has_ended) {
  if (windows_ && has_ended) windows_->left(names[path].text, start, start + duration);
  if (!retention_.slow_scope.empty()) triggers_.scope_ran(names[path].text, start, duration);
}

std::filesystem::path sink::snapshot(const std::filesystem::path& path) {
  if (!failed_) append_chunk(passing_, 0);
  if (failed_ || !file_)
    throw file_error(EIO, "cannot save a snapshot, because the recording has stopped. Start a new one.");
  const auto make_way = [](const std::filesystem::path& present, bool in_use) {
    if (in_use || !format::outline_of(present)) return false;
    keep_as_old(present);
    return true;
  };
  std::optional<output_file> copy = path.empty() ? std::nullopt : output_file::create(path, make_way);
  if (!copy && !path.empty()) {
    throw file_error(is_in_use(path) ? EBUSY : EEXIST,
                     fmt::format("cannot save a snapshot as {}: it is {}. Choose another name.", path.string(),
                                 is_in_use(path) ? "being recorded to" : "a file that kernlight did not write"));
  }
  while (!copy) copy = output_file::create_new(sibling_path(path_, fmt::format("snapshot{}", ++snapshots_)));
  file_->copy_to(*copy);
  return copy->path();
}

void sink::save_due_snapshot() try {
  if (!triggers_.is_due(never)) return;
  triggers_.done();
  if (is_worth_a_snapshot()) text::say("saved a snapshot: " + snapshot({}).string());
} catch (const file_error& error) {
  text::say(error.what());
}

void sink::flush() {
  if (!file_ && !has_content_) return;
  const bool has_lasting = lasting_ && !lasting_->writer.empty();
  if (has_lasting || !passing_.writer.empty() || now_ns() - written_at_ > idle_write_interval_ns)
    write_chunk(passing_, 0);
}

[[gnu::noinline]] void sink::begin_segment() {
  if (!passing_.writer.empty()) write_chunk(passing_, 0);
  if (file_) file_->begin_segment();
  passing_.defined.clear();
  if (!lasting_) threads_.clear();
  last_thread_ = name_bytes_ = 0;
  segment_is_due_ = false;
  segment_is_new_ = true;
  ++segments_;
  for (auto& [id, its] : devices_) {
    its.first.name = its.second;
    passing_.writer.add(its.first);
  }
}

void sink::open_for_program() {
  has_content_ = true;
  write_chunk(passing_, 0);
}

void sink::seal() {
  if (file_ || has_content_) write_chunk(passing_, format::checkpoint::last);
}

void sink::finish() {
  const u64 now = now_ns();
  const auto tell = [&](const char* why) {
    if (file_) note(why, 0), text::say(why);
  };
  const bool stayed_idle = retention_.starts_idle && paused_at_ != never && resumed_at_ == process_.start;
  set_active(true, now);
  if (stayed_idle) {
    tell("nothing was recorded: the session was idle, and neither `kernlight control` nor the program started it.");
  } else if (windows_) {
    windows_->release(never);
    const bool kept_nothing = !windows_->any_opened(now);
    describe(format::pause{now, 0});  // tells a reader that some probes ran without their launches being kept
    if (kept_nothing && retention_.has_budget()) {
      tell("nothing was traced: the run ended before its first burst. Record so short a run without a budget.");
    } else if (kept_nothing) {
      tell("nothing was kept: the run ended before the delay, or before the chosen occurrences of the scope.");
    }
  }
  triggers_.look_for_request(true);
  save_due_snapshot();
  if (!file_ || shares_cap()) flush();  // the cap needs the file's whole size
  if (!file_) return;
  if (cap_workers(file_->size())) note(deleted_workers_note, 0);
  seal();
  file_.reset();
  failed_ = true;
  // For those that have ended at the same moment.
  if (cap_workers(0)) text::say(fmt::format("{}.", deleted_workers_note));
}

bool sink::cap_workers(u64 own_bytes) const {
  return shares_cap() &&
         cap_ended_workers(plan_.main_path, process_.rank_plus_one, retention_.max_bytes, own_bytes) > 0;
}

void sink::create_file() {
  file_.emplace(create_output(plan_, process_, has_content_), retention_.max_bytes);
  awaits_name_ = plan_.origin == origin::command && file_->path() != final_target(own_name(plan_.main_path, process_));
}

// If it fails, `kernlight run` tries again at the end.
void sink::take_own_name() try {
  if (!std::exchange(awaits_name_, false) || !file_) return;
  if (const auto placeholder = take_name(own_name(plan_.main_path, process_), process_)) file_->move_to(*placeholder);
  path_ = file_->path();
} catch (const std::runtime_error&) {
  return;
}

[[gnu::noinline]] void sink::write_chunk(stream& from, u64 checkpoint_flags) {
  if (failed_) return;
  try {
    append_chunk(from, checkpoint_flags);
  } catch (const file_error& error) {
    text::say(fmt::format("{} This recording stops here, what it holds stays readable, and the program goes on.",
                          error.what()));
  }
}

void sink::append_chunk(stream& from, u64 checkpoint_flags) {
  const bool is_lasting = &from != &passing_;
  if (!is_lasting && lasting_ && !lasting_->writer.empty()) append_chunk(*lasting_, 0);
  // Workers that were killed could not do it at their end.
  if (!file_ && cap_workers(0)) note(deleted_workers_note, 0);
  failed_ = true;  // if any of this throws
  if (!file_) create_file();
  if (has_content_) take_own_name();
  written_at_ = now_ns();
  if (!is_lasting && std::exchange(segment_is_new_, false)) checkpoint_flags |= format::checkpoint::begins_segment;
  from.writer.add(format::checkpoint{written_at_, checkpoint_flags | (has_content_ ? 0 : format::checkpoint::idle)});
  if (!is_lasting) calls_.clear();
  auto& file = file_.value();  // NOLINT(bugprone-unchecked-optional-access): it was made above
  file.append(from.writer.seal(), is_lasting);
  path_ = file.path();
  failed_ = false;
  // Without a cap, the second bound keeps the repeats to a small part of the file when names are many.
  segment_is_due_ =
      file.segment_bytes() > (lasting_ ? retention_.max_bytes / 10 : std::max(bytes_between_names, 4 * name_bytes_));
}

}  // namespace kernlight::record
