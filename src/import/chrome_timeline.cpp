#include "import/chrome_timeline.hpp"

#include <algorithm>

#include "text/scan.hpp"

namespace kernlight::importers {

inline void chrome_timeline::take_span(const chrome_event& event, source from) {
  add({event.category, event.name, event.start, event.duration, thread_of(event.process, event.thread),
       event.correlation, event.torch},
      from);
}

void chrome_timeline::take(const chrome_event& event) {
  switch (event.phase) {
    case 'X': return take_whole(event);
    case 'M': return take_metadata(event);
    case 'i':
    case 'I': return take_instant(event);
    case 'B':
    case 'E':
    case 'b':
    case 'e': return take_half(event);
    default: return;
  }
}

void chrome_timeline::take_metadata(const chrome_event& event) {
  if (event.name == "thread_name") trace.threads[thread_of(event.process, event.thread)].name = event.label;
  if (event.name != "process_name") return;
  foreign_trace::process& its = trace.processes[process_of(event.process)];
  its.name = event.label;
  its.device = device_named(event.label);
  is_xlas_ = is_xlas_ || its.device || event.label.ends_with("/host:CPU");
}

void chrome_timeline::take_instant(const chrome_event& event) {
  const auto row = event.memory.row(event.name);
  if (!row) return;
  if (event.start == chrome_event::no_time) return void(++timeless_);
  trace.allocations.push_back({event.start, row->address, row->bytes, row->allocated, row->reserved,
                               thread_of(event.process, event.thread), static_cast<std::uint16_t>(row->device),
                               row->action});
}

void chrome_timeline::take_half(const chrome_event& event) {
  constexpr std::size_t most_begun = 4096;
  if (event.start == chrome_event::no_time) return void(++timeless_);
  const bool floats = event.phase == 'b' || event.phase == 'e';
  const auto entry = begun_.try_emplace(event.process + '\0' + (floats ? "id" + event.id : event.thread)).first;
  std::vector<chrome_event>& begun = entry->second;
  if (event.phase == 'B' || event.phase == 'b')
    return begun.size() < most_begun ? begun.push_back(event) : void(++timeless_);
  if (begun.empty()) return void(++timeless_);
  auto match = std::find_if(begun.rbegin(), begun.rend(), [&](const auto& each) { return each.name == event.name; });
  if (match == begun.rend()) match = begun.rbegin();
  match->duration = event.start - match->start;
  take_whole(*match);
  begun.erase(std::next(match).base());
  if (begun.empty()) begun_.erase(entry);
}

[[gnu::noinline, gnu::flatten]] void chrome_timeline::take_whole(const chrome_event& event) {
  constexpr std::array<std::string_view, 8> not_scopes = {
      "gpu_user_annotation", "overhead",           "cuda_sync",     "warp", "probe",
      "compilation",         "kernlight_operator", "kernlight_wait"};
  const std::string_view category = event.category;
  const bool floats = event.phase == 'b';
  ++whole_;
  if (event.duration < 0 || event.start == chrome_event::no_time) return void(++timeless_);
  if (event.xla.operation && !event.xla.names_device) {
    take_work(event, *event.xla.operation);
  } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime" || category == "launch" ||
             (category.empty() && event.correlation != 0)) {
    take_span(event, source::call);
  } else if (category == "python_function") {
    if (!floats) take_span(event, source::frame);
  } else if (category == "kernel" || category == "Kernel") {
    take_work(event, format::operation::kernel);
  } else if (category == "gpu_memcpy" || category == "Memcpy") {
    take_work(event, format::operation::copy);
  } else if (category == "gpu_memset" || category == "Memset") {
    take_work(event, format::operation::memset);
  } else if (category == "Trace") {
    const auto known = trace.window.value_or(foreign_trace::stretch{INT64_MAX, INT64_MIN});
    trace.window = {std::min(known.start, event.start), std::max(known.end, event.start + event.duration)};
  } else if (const bool is_xlas_frame = category.empty() && event.name.starts_with('$');
             !is_xlas_frame && std::ranges::find(not_scopes, category) == not_scopes.end()) {
    take_span(event, floats ? source::floating_scope : source::scope);
    if (event.xla.is_step) take_span(event, source::step);
  }
}

[[gnu::noinline]] void chrome_timeline::take_work(const chrome_event& event, format::operation operation) {
  chrome_event::numbers given = event.shape;
  if (given.stream == 0) {
    const std::size_t digits = std::min(event.thread.size(), event.thread.find_first_of("0123456789"));
    given.stream = text::leading_number(std::string_view(event.thread).substr(digits)).value_or(0);
  }
  u64 path = event.has_path ? 0 : foreign_trace::none;
  for (std::size_t at = 0; event.has_path && at < event.path.size(); ++at)
    path = recording_.name(event.path[at], path, format::name_role::scope);
  const foreign_trace::work work{event.start, event.duration, event.correlation, 0, static_cast<u32>(path)};

  const bool is_collective = event.collective.has_group() && operation == format::operation::kernel;
  const std::array<u64, 4> identity = {hash_of(given), format::hash(event.name) + static_cast<u64>(operation),
                                       is_collective ? event.collective.hash() : 0,
                                       event.xla.is_set ? event.xla.hash() + 7 * format::hash(event.label) : 0};
  add(work, process_of(event.process), hash_of(identity), [&] {
    foreign_trace::shape made = shape_of(event, given, operation);
    if (is_collective) made.collective = event.collective.call(event.name, recording_);
    if (event.xla.operation) event.xla.describe(made);
    return made;
  });
  if (is_collective && event.collective.sequence() != 0) trace.sequences[work.key()] = event.collective.sequence();
}

foreign_trace::shape chrome_timeline::shape_of(const chrome_event& event, const chrome_event::numbers& given,
                                               format::operation operation) {
  const std::string_view name = event.name;
  const format::gpu_work where{.device = given.device % format::max_devices,
                               .stream = given.stream,
                               .graph = given.graph,
                               .site = site_of_xla(event.xla, event.label, recording_)};
  if (where.site != 0) trace.common.flags |= format::process::with_operators;
  has_command_buffers_ = has_command_buffers_ || event.xla.op.starts_with("command_buffer");
  if (operation == format::operation::kernel) {
    return {format::kernel{where, recording_.name(name), 0, given.grid[0], given.grid[1], given.grid[2], given.block[0],
                           given.block[1], given.block[2], given.registers, 0, given.shared_bytes, given.local_bytes}};
  }
  // "Memcpy HtoD (Pageable -> Device)", "copy pageable to device" or "Memset (Device)".
  const std::string_view arrow = name.find("->") != std::string_view::npos ? "->" : " to ";
  const bool is_copy = operation == format::operation::copy;
  return {std::nullopt,
          {where, operation, memory_named(is_copy ? text::before(name, arrow) : ""),
           memory_named(is_copy ? text::after(name, arrow) : name), given.bytes}};
}

void chrome_timeline::finish() {
  constexpr u64 most_of_xla = 1'000'000;
  for (const auto& [key, begun] : begun_) timeless_ += begun.size();
  if (is_xlas_) trace.writer = "XLA's profiler";
  if (is_xlas_ && whole_ == most_of_xla) {
    recording_.add(
        format::note{"XLA has written only its first million events. Trace fewer steps, or raise "
                     "TF_PROFILER_TRACE_VIEWER_MAX_EVENTS",
                     format::note::gap});
  }
  if (has_command_buffers_) {
    recording_.add(
        format::note{"XLA does not name the operations within a command buffer. For their names, trace with "
                     "XLA_FLAGS=--xla_gpu_enable_command_buffer="});
  }
  // Tools that merge traces say whose a process is in its id or its name.
  for (foreign_trace::process& each : trace.processes) {
    std::string label = each.id + " " + each.name;
    for (char& letter : label) letter = letter == '_' ? ' ' : letter == 'R' ? 'r' : letter;
    if (const auto rank = text::leading_number(text::after(label, "rank")); rank && each.rank_plus_one == 0)
      each.rank_plus_one = *rank + 1;
  }
  write(timeless_);
}

}  // namespace kernlight::importers
