#include "record/collector.hpp"

#include <algorithm>

#include <bit>
#include "record/losses.hpp"
#include "record/names.hpp"

namespace kernlight::record {
namespace {

[[gnu::noinline]] void write_cpu_time(sink& file, u32 path, u64 start, u64 duration) {
  const u32 name = names.intern(format::cpu_time_metric);
  file.add_at(start, format::metric{path, start, name, format::value_type::integer, duration});
}

// Empty if it has a name, or if a piece was dropped.
std::string_view text_of(const thread_state& thread, u64 word) {
  return high(word) == thread.gathered_text.size() ? thread.gathered_text : std::string_view();
}

}  // namespace

void collector::post(std::function<void(collector&)> command) {
  const sync::guard lock(commands_mutex_);
  commands_.push_back(std::move(command));
}

void collector::run_commands() {
  sync::guard lock(commands_mutex_);
  const auto commands = std::exchange(commands_, {});
  lock.unlock();
  for (const auto& command : commands) command(*this);
}

void collector::open(session_id session, std::shared_ptr<sink> file) {
  watches_scopes_ = watches_scopes_ || file->watches_scopes();
  memory_.open(*file);
  sinks_[session] = std::move(file);
}

void collector::define_audience(audience_id id, const std::vector<session_id>& members) {
  for (const session_id member : members) audiences_[id].push_back(sinks_.at(member).get());
}

void collector::set_active(session_id session, bool active, u64 time) { sinks_.at(session)->set_active(active, time); }

std::filesystem::path collector::close(session_id session, u64 end) {
  const std::shared_ptr<sink> file = sinks_.at(session);
  for (const auto& [key, scope] : open_) {
    const auto& listeners = sinks_of(scope.audience);
    if (std::count(listeners.begin(), listeners.end(), file.get()) > 0) {
      write_scope(*file, scope, end, format::scope::unfinished);
    }
  }
  collectives_.announce(end, file.get());
  write_losses();
  file->finish();

  memory_.close(*file);
  sinks_.erase(session);
  watches_scopes_ = watches_scopes_ && !sinks_.empty();
  for (auto& [id, each] : audiences_) std::erase(each, file.get());
  std::erase_if(audiences_, [](const auto& each) { return each.second.empty(); });
  std::erase_if(open_, [&](const auto& each) { return !audiences_.contains(each.second.audience); });
  cached_audience_ = 0;
  cached_sinks_.clear();
  return file->path();
}

std::vector<session_id> collector::snapshots_due(u64 signals) {
  std::vector<session_id> due;
  for (const auto& [id, file] : sinks_) {
    for (u64 left = signals; left != 0; left &= left - 1) file->triggers().signalled(std::countr_zero(left) + 1);
    file->triggers().look_for_request(false);
    if (file->triggers().is_due(now_ns())) due.push_back(id);
  }
  return due;
}

void collector::note(const std::string& text, u64 flags) {
  for (const auto& [id, file] : sinks_) file->note(text, flags);
}

void collector::describe(format::device device, const std::string& name) {
  device.name = name;
  for (const auto& [id, file] : sinks_) file->introduce(device);
}

std::vector<sink*> collector::files_of(audience_id id) const {
  const auto found = audiences_.find(id);
  return found == audiences_.end() ? std::vector<sink*>() : found->second;
}

sink* collector::file_of(session_id session) const {
  const auto found = sinks_.find(session);
  return found == sinks_.end() ? nullptr : found->second.get();
}

std::vector<sink*> collector::files_for_probes() const {
  std::vector<sink*> all, with_mode;
  for (const auto& [id, file] : sinks_) (file->modes().probes ? with_mode : all).push_back(file.get());
  return with_mode.empty() ? all : with_mode;
}

void collector::add(const format::gpu_clock& clock) const {
  for (sink* file : files_for_probes()) file->describe(clock);
}

[[gnu::noinline]] void collector::cache_audience(audience_id id) {
  if (id != 0 && !audiences_.contains(id)) run_commands();
  cached_audience_ = id;
  cached_sinks_ = files_of(id);
}

void collector::drain_threads() {
  const u64 began = now_ticks();
  drained_at_ = now_ns();
  run_commands();
  const std::vector<early_exit> second_try = std::exchange(early_exits_, {});
  std::vector<const thread_state*> ended;
  const auto threads = threads_.snapshot();
  for (const auto& thread : threads) {
    const bool last_time = thread->ended.load(std::memory_order_acquire);
    thread->queue.drain([&](std::span<const u64> words) { consume(*thread, words); });
    thread->queue.release_if_idle(drained_at_);
    set_nest_aside();
    if (last_time) {
      thread->queue.release();
      ended.push_back(thread.get());
    }
  }
  threads_.remove(ended);
  for (const early_exit& exit : second_try) on_exit(exit.header, exit.start_ticks, exit.end_ticks);
  std::erase_if(early_exits_,
                [&](const early_exit& exit) { return on_exit(exit.header, exit.start_ticks, exit.end_ticks); });
  collectives_.settle(began, clock_);
  for (const auto& [id, file] : sinks_) file->release_held(drained_at_);
  memory_.write(began, clock_, [this](audience_id id) -> const auto& { return sinks_of(id); });
}

[[gnu::flatten]] void collector::consume(const thread_state& thread, std::span<const u64> words) {
  audience_id introduced_to = 0;
  for (const u64* at = words.data(); at != words.data() + words.size();) {
    __builtin_prefetch(at + prefetch_words);
    const auto header = event_header::unpack(at[0]);
    if (header.audience != introduced_to) [[unlikely]] {
      introduced_to = header.audience;
      for (sink* file : sinks_of(header.audience)) file->introduce(thread);
    }
    switch (header.type) {
      case event::enter:
        on_enter(thread, header, at[1]);
        at += 2;
        break;
      case event::exit:
        if (!on_exit(header, at[1], at[2])) early_exits_.push_back({header, at[1], at[2]});
        at += 3;
        break;
      case event::metric:
        on_metric(thread, header, at[1], at[2], at[3]);
        at += 4;
        break;
      case event::launch:
        on_launch(thread, header, at + 1, nullptr);
        at += 5;
        break;
      case event::described_launch:
        on_launch(thread, header, at + 1, calls_.intern({reinterpret_cast<const char*>(at + 6), at[5]}));
        at += 6 + words_for(at[5]);
        break;
      case event::withdraw:
        on_withdraw(thread, at[1], low(at[2]));
        at += 3;
        break;
      case event::operation:
        on_operation(thread, header, at + 1);
        at += 3;
        break;
      case event::measurement:
        on_measurement(thread, header, at + 1);
        at += 5;
        break;
      case event::call:
        on_call(header, thread.id, at[1], at[1] + at[2] % (u64{1} << call_tick_bits), low(at[2] >> call_tick_bits));
        at += 3;
        break;
      case event::long_call:
        on_call(header, high(at[3]), at[1], at[2], low(at[3]));
        at += 4;
        break;
      case event::wait:
        on_wait(thread, header, at + 1);
        at += 4;
        break;
      case event::step:
        on_step(header, at[1]);
        at += 2;
        break;
      case event::paced_step:
        on_paced_step(header, at + 1);
        at += 4;
        break;
      case event::block: at = memory_.add_block(header, at + 1); break;
      case event::memory: at = memory_.add_event(at + 1); break;
      case event::collective: at = collectives_.begin(header, at + 1, clock_); break;
      case event::collective_return:
        collectives_.on_return(thread.id);
        at += 1;
        break;
      case event::collective_end: at = collectives_.end_on_host(header, at + 1); break;
      case event::text:
        on_text(thread, header, {reinterpret_cast<const char*>(at + 2), at[1]});
        at += 2 + words_for(at[1]);
        break;
    }
  }
}

// Field by field: copying a struct that was just built stalls the processor, and this runs for every scope.
inline void collector::on_enter(const thread_state& thread, event_header header, u64 start_ticks) {
  open_scope& scope = nest_.emplace_back();
  scope.start_ticks = start_ticks;
  scope.start = clock_.to_ns(start_ticks);
  scope.thread = thread.id;
  scope.path = header.path;
  scope.detail = header.detail;
  scope.audience = header.audience;
  if (!watches_scopes_) [[likely]]
    return;
  for (sink* file : files_of(header.audience)) file->scope_began(header.path, scope.start);
}

[[gnu::noinline]] void collector::set_nest_aside() {
  for (const open_scope& scope : nest_) open_.emplace(std::pair(scope.start_ticks, scope.path), scope);
  nest_.clear();
}

collector::open_scopes::iterator collector::find_open(event_header header, u64 start_ticks) {
  set_nest_aside();
  return open_.find({start_ticks, header.path});
}

bool collector::on_exit(const event_header& header, u64 start_ticks, u64 end_ticks) {
  const auto write = [&](open_scope& scope) {
    scope.detail &= ~header.detail;
    const u64 end = clock_.to_ns(end_ticks);
    for (sink* file : sinks_of(scope.audience)) write_scope(*file, scope, end, 0);
  };
  if (!nest_.empty() && nest_.back().start_ticks == start_ticks && nest_.back().path == header.path) [[likely]] {
    write(nest_.back());
    nest_.pop_back();
    return true;
  }
  const auto found = find_open(header, start_ticks);
  if (found == open_.end()) return false;
  write(found->second);
  open_.erase(found);
  return true;
}

void collector::write_scope(sink& file, const open_scope& scope, u64 end, u64 flags) {
  u64 duration = end - std::min(end, scope.start);
  if (scope.detail != 0) [[unlikely]] {
    if ((scope.detail & cpu_timed) != 0) write_cpu_time(file, scope.path, scope.start, duration);
    static_assert(floating << 1 == format::scope::floating && may_leak << 1 == format::scope::may_leak &&
                  instant << 1 == format::scope::instant);
    flags |= (scope.detail & ~cpu_timed) << 1;
    if ((scope.detail & instant) != 0) duration = 0;
  }
  if (scope.announced) flags |= format::scope::announced;
  if (file.watches_scopes()) [[unlikely]] {
    file.scope_ran(scope.path, scope.start, duration, true);
    if ((flags & format::scope::unfinished) == 0) file.mark_if_step(scope.path, scope.start, duration);
  }
  file.add_at(scope.start, format::scope{scope.thread, scope.path, scope.start, duration, flags});
}

[[gnu::noinline]] void collector::on_text(const thread_state& thread, event_header header, std::string_view piece) {
  if (header.detail != 0) thread.gathered_text.clear();
  thread.gathered_text += piece;
}

[[gnu::noinline]] void collector::on_metric(const thread_state& thread, event_header header, u64 start_ticks,
                                            u64 name_and_path, u64 value) {
  const u64 name = low(name_and_path);
  u64 start = 0;
  if (!nest_.empty() && nest_.back().start_ticks == start_ticks) {
    start = nest_.back().start;
  } else if (names[header.path].role == name_role::operation) {
    start = clock_.to_ns(start_ticks);
  } else {
    const auto found = find_open(header, start_ticks);
    start = found != open_.end() ? found->second.start : clock_.to_ns(start_ticks);
  }
  const auto type = static_cast<format::value_type>(header.detail);
  const bool is_text = type == format::value_type::text;
  format::metric metric{0, start, name, type, is_text ? low(value) : value, is_text ? text_of(thread, value) : ""};
  for (sink* file : sinks_of(header.audience)) {
    metric.path = file->path_of({header.path, high(name_and_path)});
    file->add_at(start, metric, is_text ? metric.value : 0);
  }
}

[[gnu::noinline]] void collector::on_operation(const thread_state& thread, event_header header, const u64* words) {
  const u64 time = clock_.to_ns(words[0]);
  for (sink* file : sinks_of(header.audience)) {
    const u32 path = file->path_of({header.path, low(words[1])});
    file->add_at(time, format::scope{thread.id, path, time, 0, 0});
  }
}

[[gnu::noinline]] void collector::on_measurement(const thread_state& thread, event_header header, const u64* words) {
  const format::measurement sample{clock_.to_ns(words[0]), low(words[1]), high(words[1]),
                                   low(words[2]),          words[3],      text_of(thread, words[2])};
  for (sink* file : sinks_of(header.audience)) file->add_at(sample.time, sample);
}

void collector::on_call(event_header header, u64 thread, u64 start_ticks, u64 end_ticks, u32 inputs) {
  const u64 start = clock_.to_ns(start_ticks), end = std::max(start, clock_.to_ns(end_ticks));
  for (sink* file : sinks_of(header.audience)) {
    if (file->watches_scopes() && names[header.path].role == name_role::range) [[unlikely]]
      file->mark_if_step(header.path, start, end - start);
    file->add_operator({thread, header.path, start, end - start, inputs});
  }
}

[[gnu::noinline]] void collector::on_wait(const thread_state& thread, event_header header, const u64* words) {
  const auto cause = static_cast<format::wait_cause>(header.detail);
  for (sink* file : sinks_of(header.audience))
    file->add_wait({thread.id, header.path, words[0], words[1] - words[0], cause, words[2]});
}

[[gnu::noinline]] void collector::on_step(event_header header, u64 ticks) {
  const u64 time = clock_.to_ns(ticks);
  for (sink* file : sinks_of(header.audience)) file->add_at(time, format::step_mark{time});
}

[[gnu::noinline]] void collector::on_paced_step(event_header header, const u64* words) {
  const format::paced_step step{words[0],
                                words[1],
                                words[2],
                                static_cast<format::tracing>(header.detail & 3),
                                static_cast<format::step_source>(header.detail >> 2),
                                header.path};
  for (sink* file : sinks_of(header.audience)) file->add_step(step);
}

void collector::on_launch(const thread_state& thread, event_header header, const u64* words, call_pointer call) {
  const indexed_launch& launch = launches_.add({.id = ++last_launch_,
                                                .time = clock_.to_ns(words[0]),
                                                .correlation = low(words[1]),
                                                .name = high(words[1]),
                                                .stream = high(words[2]),
                                                .audience = header.audience,
                                                .where = {header.path, low(words[2]), low(words[3]), high(words[3])},
                                                .operation = static_cast<format::operation>(header.detail),
                                                .call = std::move(call)});
  write_launch(thread, launch, launch.time, 0);
  collectives_.on_launch(thread.id, launch);
}

[[gnu::noinline]] void collector::on_withdraw(const thread_state& thread, u64 ticks, u32 correlation) {
  indexed_launch* launch = launches_.find(correlation);
  if (launch == nullptr || launch->answered) return;
  launch->answered = true;
  write_launch(thread, *launch, clock_.to_ns(ticks), format::launch::withdrawn);
  launch->call.reset();
  collectives_.on_withdraw(*launch);
}

void collector::write_launch(const thread_state& thread, const indexed_launch& launch, u64 time, u64 flags) {
  for (sink* file : sinks_of(launch.audience)) {
    const u32 path = file->path_of(launch.where);
    format::launch record{launch.id, thread.id, path, time, launch.name, launch.operation, flags, 0, launch.stream};
    if (file->keeps(options::operators)) record.site = launch.where.site;
    file->add_launch(launch.time, record, launch.call);
  }
}

template <class Work>
void collector::add_work(Work& work, u32 correlation, const captured_at& node) {
  constexpr bool is_kernel = std::is_same_v<Work, format::kernel>;
  indexed_launch* launch = launches_.find(correlation);
  if (launch == nullptr) {
    for (const auto& [id, file] : sinks_) {
      if (file->was_active_at(work.start)) file->add(work);
    }
    return;
  }
  work.launch = launch->id;
  latest_answered_ = std::max(latest_answered_, launch->time);
  call_pointer own_call;
  if constexpr (is_kernel) {
    // Only the first kernel answers a launch: others under its id were started by the GPU or the driver.
    if (launch->operation == format::operation::kernel && !launch->answered) {
      work.launch_name = launch->name;
      own_call = std::move(launch->call);
    }
    collectives_.on_kernel(work, *launch, node.correlation);
  }
  if (launch->operation != format::operation::graph && (is_kernel || launch->operation != format::operation::kernel)) {
    launch->answered = true;
  }
  const position& called_at = node.path.site != 0 ? node.path : launch->where;
  for (sink* file : sinks_of(launch->audience)) {
    if (!file->covers(launch->time, launch->time)) continue;
    work.site = file->keeps(options::operators) ? called_at.site : 0;
    work.inputs = file->keeps(options::operators) ? called_at.inputs : 0;
    work.path = names.graft(file->path_of(launch->where), file->path_of(node.base), file->path_of(node.path));
    const u32 replay = node.known ? file->path_of(launch->where) : 0, capture = file->path_of(node.path);
    if constexpr (is_kernel) {
      work.replayed_at = replay;
      work.captured_at = node.known ? capture + 1 : 0;
      file->add_with_call(work, (own_call ? own_call : node.call).get(), capture);
    } else {
      file->add(work);
    }
  }
}

void collector::add(format::kernel kernel, u32 correlation, const captured_at& node) {
  add_work(kernel, correlation, node);
}

void collector::add(format::transfer transfer, u32 correlation, const captured_at& node) {
  add_work(transfer, correlation, node);
}

void collector::add_untimed(u32 correlation) {
  const indexed_launch* launch = launches_.find(correlation);
  if (launch == nullptr) return count_loss(loss::gpu_untimed);
  for (sink* file : sinks_of(launch->audience)) {
    if (file->covers(launch->time, launch->time)) file->add(format::loss{text_of(loss::gpu_untimed), 1});
  }
}

void collector::write_losses() {
  for (std::size_t kind = 0; kind < loss_counts.size(); ++kind) {
    const u64 count = loss_counts[kind].exchange(0);
    if (count == 0) continue;
    for (const auto& [id, file] : sinks_) file->add(format::loss{loss_texts[kind], count});
  }
}

void collector::flush() {
  for (auto& [key, scope] : open_) {
    const bool is_new = !std::exchange(scope.announced, true);
    for (sink* file : sinks_of(scope.audience)) {
      if (is_new) file->add_at(scope.start, format::open_scope{scope.thread, scope.path, scope.start});
      if (file->watches_scopes())
        file->scope_ran(scope.path, scope.start, now_ns() - std::min(now_ns(), scope.start), false);
    }
  }
  // The GPU's records of those that have finished are less late than that.
  constexpr u64 overdue_ns = 1'000'000'000;
  collectives_.announce(drained_at_ - std::min(drained_at_, overdue_ns));
  write_losses();
  for (const auto& [id, file] : sinks_) {
    file->release_held(drained_at_);
    file->flush();
  }
}

}  // namespace kernlight::record
