#include "import/torch_sites.hpp"

#include <algorithm>

namespace kernlight::importers {
namespace {

constexpr std::uint32_t most_sites = format::max_names / 4;  // scopes need names too
constexpr std::size_t most_open = 256, most_forward_threads = 64, longest_module_path = 512;
constexpr std::int64_t least_staged_copy_ns = 20'000;

// A forward operator is forgotten when its thread has made this many more nodes.
u64 forward_key(std::uint32_t thread, std::uint32_t sequence) { return u64{thread} << 32 | sequence % (1U << 17); }

}  // namespace

torch_sites::torch_sites(const foreign_trace& from, builder& out, u64 shift)
    : from_(from), out_(out), shift_(shift), threads_(from.threads.size()) {
  using format::memory;
  for (const foreign_trace::work& each : from.works) {
    const format::transfer& copy = from.shapes[each.shape].transfer;
    if (copy.source == memory::pageable || copy.destination == memory::pageable)
      pageable_copies_.push_back(static_cast<u32>(each.correlation));
    if (copy.source == memory::device && copy.destination == memory::device)
      device_copies_.push_back(static_cast<u32>(each.correlation));
  }
  std::ranges::sort(pageable_copies_);
  std::ranges::sort(device_copies_);
}

void torch_sites::add(const foreign_trace::span& span, u64 thread_id) {
  using enum format::name_role;
  const foreign_trace::kind& kind = from_.kinds[span.kind];
  const torch_meaning& meaning = kind.meaning;
  const time end = span.start + span.duration;
  thread& its = threads_[kind.thread];
  its.id = thread_id;
  open_span* outer = innermost(its, span.start, end);
  const surroundings around = outer != nullptr ? outer->within : surroundings{};

  if (meaning.wait && is_waiting(span)) {
    time& until = its.waits_until[static_cast<std::size_t>(*meaning.wait)];
    if (end > until || span.start >= until) {
      const time start = std::max(span.start, until);
      out_.add(format::host_wait{its.id, site_of(around), static_cast<u64>(start) + shift_,
                                 static_cast<u64>(end - start), *meaning.wait, out_.name(kind.name)});
      until = end;
    }
  }
  if (meaning.role == text) return;

  // The engine's span for a node holds another, which has the node's inputs.
  if (outer != nullptr && from_.kinds[outer->kind].meaning.role == backward &&
      from_.kinds[outer->kind].meaning.text == meaning.text) {
    outer->inputs = outer->within.inputs = kind.inputs;
    return;
  }
  open_span made{span.start, end, span.kind, kind.inputs, around};
  if (meaning.role == line) {
    made.within.line = span.kind;
  } else {
    const bool is_numbered = span.number != foreign_trace::none;
    const auto forward =
        meaning.role == backward && is_numbered ? forward_site(kind.forward_thread, span.number) : std::nullopt;
    const u32 parent = forward ? *forward : meaning.is_profiler_step ? 0 : site_of(around);
    const known_step step = step_below(parent, span.kind, around.module);
    made.within = {step.site, kind.inputs, step.module};
    // Of those that saw one number, the last made the node.
    if (meaning.role == op && is_numbered) note_forward(kind.thread, span.number, step.site);
  }
  auto at = its.open.end();
  while (at != its.open.begin() && std::prev(at)->end < end) --at;
  its.open.insert(at, made);
  if (its.open.size() > most_open) close_last(its);
}

void torch_sites::place(foreign_trace::call& call) {
  if (const open_span* outer = innermost(threads_[call.thread], call.start, call.start)) {
    call.site = site_of(outer->within);
    call.inputs = outer->within.inputs;
  }
}

void torch_sites::finish() {
  for (thread& each : threads_) {
    while (!each.open.empty()) close_last(each);
  }
  if (is_full_) out_.add(format::note{"its operators are in too many places, so the later ones lack their modules"});
}

torch_sites::open_span* torch_sites::innermost(thread& its, time start, time end) {
  std::vector<open_span>& open = its.open;
  while (!open.empty() && (open.back().end < start || (open.back().end == start && end > start))) close_last(its);
  for (auto each = open.rbegin(); each != open.rend(); ++each) {
    if (!from_.kinds[each->kind].meaning.is_profiler_step) return &*each;
  }
  return nullptr;
}

void torch_sites::close_last(thread& its) {
  const open_span last = its.open.back();
  its.open.pop_back();
  if (from_.kinds[last.kind].meaning.role == format::name_role::line || last.within.site == 0) return;
  out_.add(format::operator_call{its.id, last.within.site, static_cast<u64>(last.start) + shift_,
                                 static_cast<u64>(last.end - last.start), last.inputs});
}

torch_sites::known_step torch_sites::step_below(u32 parent, u32 kind, u32 module) {
  const torch_meaning& meaning = from_.kinds[kind].meaning;
  const u64 key = u64{parent} << 32 | from_.kinds[kind].step;
  if (const auto found = steps_.find(key); found != steps_.end()) return found->second;
  if (sites_ >= most_sites && parent != 0) return is_full_ = true, step_below(0, kind, 0);
  ++sites_;
  std::string text = meaning.text;
  // The trace has no paths, only a class and a number for each module, such as "Linear_3".
  if (meaning.role == format::name_role::module) {
    text = text.substr(0, text.rfind('_'));
    if (module == 0) {
      module = 1;
    } else {
      std::string path = module == 1 ? meaning.text : module_paths_[module] + "." + meaning.text;
      path.resize(std::min(path.size(), longest_module_path));
      text.append(" ").append(path);
      module = static_cast<u32>(module_paths_.size());
      module_paths_.push_back(std::move(path));
    }
  }
  return steps_[key] = {static_cast<u32>(out_.name(text, parent, meaning.role)), module};
}

torch_sites::u32 torch_sites::site_of(const surroundings& place) {
  return place.line == foreign_trace::none ? place.site : step_below(place.site, place.line, place.module).site;
}

void torch_sites::note_forward(u32 thread_number, u32 sequence, u32 site) {
  if (!threads_[thread_number].has_forward) {
    if (forward_threads_.size() >= most_forward_threads) return;
    threads_[thread_number].has_forward = true;
    forward_threads_.emplace_back(thread_number, 0);
  }
  forwards_[forward_key(thread_number, sequence)] = {sequence, site};
}

// A node names its forward thread by a number that no other event has. Each number is therefore bound to the first free
// thread that made a node of that sequence.
std::optional<torch_sites::u32> torch_sites::forward_site(u64 forward_thread, u32 sequence) {
  const bool is_bound =
      std::ranges::any_of(forward_threads_, [&](const auto& each) { return each.second == forward_thread; });
  for (auto& [thread_number, bound_to] : forward_threads_) {
    if (bound_to != (is_bound ? forward_thread : 0)) continue;
    const auto found = forwards_.find(forward_key(thread_number, sequence));
    if (found == forwards_.end() || found->second.sequence != sequence) continue;
    bound_to = forward_thread;
    return found->second.site;
  }
  return std::nullopt;
}

bool torch_sites::is_waiting(const foreign_trace::span& span) const {
  const torch_meaning& meaning = from_.kinds[span.kind].meaning;
  if (!meaning.is_copy) return true;
  if (!meaning.is_asynchronous) return !std::ranges::binary_search(device_copies_, span.number);
  return span.duration >= least_staged_copy_ns && std::ranges::binary_search(pageable_copies_, span.number);
}

}  // namespace kernlight::importers
