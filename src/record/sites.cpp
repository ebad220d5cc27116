#include "record/sites.hpp"

#include <algorithm>

#include "record/losses.hpp"
#include "text/scan.hpp"

namespace kernlight::record {
namespace {

// A large model has some ten thousand. Past the first bound, the numbers in new ranges' names are taken for a count.
constexpr u32 many_sites = 1U << 16, most_sites = format::max_names / 2;
std::atomic<u32> site_count = 0;

// A module of compiled code has its path from the module that runs the code.
u32 graft_origin(u32 parent, u32 origin) {
  if (origin == 0) return parent;
  const name_table::entry& step = names[origin];
  std::string label = step.text;
  u32 host = parent;
  while (host != 0 && names[host].role != name_role::module) host = names[host].parent;
  const std::string_view host_path = text::after(names[host].text, " ");
  if (step.role == name_role::module && !host_path.empty())
    label.insert(label.find(' ') + 1, std::string(host_path) + ".");
  return intern_site(graft_origin(parent, step.parent), step.role, label);
}

// A name's id is below all addresses and nearly all hashes, which are the other keys.
u32 cached_site(thread_state& thread, u32 parent, name_role role, u32 text) {
  if (const site_cache::entry* known = thread.sites.cache.find(parent, text)) [[likely]]
    return known->site;
  // An operator that compiled code calls has its origin already.
  const bool has_origin = names[parent].role == name_role::op && !text::has_any(names[parent].text, "Compiled");
  const u32 site = names[text].role == name_role::text ? intern_site(parent, role, names[text].text)
                   : has_origin                        ? parent
                                                       : graft_origin(parent, text);
  return thread.sites.cache.add(parent, text, site).site;
}

std::string without_numbers(std::string_view text) {
  std::string plain;
  for (const char each : text) {
    const bool is_digit = each >= '0' && each <= '9';
    if (!is_digit || !plain.ends_with('*')) plain += is_digit ? '*' : each;
  }
  return plain;
}

bool enter_call(auto&& fill) noexcept try {
  if (!wants_operators()) return false;
  thread_state& thread = this_thread();
  if (thread.sites.tracing != 0) return false;
  open_call call{.audience = current_audience.load(std::memory_order_acquire), .gives_lines = true};
  if (!fill(thread, innermost_call(thread), call)) return false;
  thread.sites.calls.emplace_back(call).start = now_ticks();
  return true;
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
  return false;
}

}  // namespace

u32 intern_site(u32 parent, name_role role, std::string_view text) {
  if (const u32 known = names.id_of(parent, role, text)) return known;
  if (site_count.load(std::memory_order_relaxed) >= most_sites) {
    count_loss(loss::sites);
    return parent;
  }
  ++site_count;
  return names.intern(parent, role, text);
}

range_sites intern_range(u32 parent, std::string_view text) {
  if (text.starts_with("ProfilerStep#"))
    return {intern_site(parent, name_role::range, text), intern_site(parent, name_role::range, "ProfilerStep")};
  u32 site = names.id_of(parent, name_role::range, text);
  if (site == 0) site = intern_site(parent, name_role::range, site_count < many_sites ? text : without_numbers(text));
  return {site, site};
}

u32 below_users_line(thread_state& thread, const open_call& outer) {
  const python_line_reader read = read_python_line.load(std::memory_order_relaxed);
  const u32 line = read == nullptr ? 0 : read(outer.caller).line;
  return line == 0 ? outer.inner : cached_site(thread, outer.inner, name_role::line, line);
}

[[gnu::noinline]] void push_long_call(thread_state& thread, const open_call& call, u64 owner, u64 end) {
  thread.queue.push(event_header{event::long_call, 0, call.site, call.audience}.pack(), call.start, end,
                    both(call.inputs, low(owner)));
}

// Tasks that take turns would otherwise hang each new range below all that went before.
[[gnu::noinline]] void remove_outer_call(thread_state& thread, const open_call& call) {
  std::vector<open_call>& calls = thread.sites.calls;
  const u32 gone = call.inner;
  auto later = calls.erase(calls.begin() + (&call - calls.data()));
  const u32 outer = later == calls.begin() ? 0 : std::prev(later)->inner;
  for (; later != calls.end(); ++later) {
    later->caller = {};
    if (names.common_ancestor(later->inner, gone) == gone) later->inner = names.graft(outer, gone, later->inner);
  }
}

void end_call_of(thread_state& owner, const open_call& call) {
  const sync::guard lock(owner.stale_mutex);
  owner.ended_calls.emplace_back(call.key, call.start);
  owner.has_ended_calls = true;
}

[[gnu::noinline]] void drop_ended_calls(thread_state& thread) {
  sync::guard lock(thread.stale_mutex);
  const auto ended = std::exchange(thread.ended_calls, {});
  thread.has_ended_calls = false;
  lock.unlock();
  for (const auto& one : ended) {
    const auto found = std::ranges::find(thread.sites.calls, one,
                                         [](const open_call& each) { return std::pair(each.key, each.start); });
    if (found != thread.sites.calls.end()) remove_call(thread, *found);
  }
}

bool enter_module(const void* key, u32 label) noexcept {
  return enter_call([&](thread_state& thread, const open_call& outer, open_call& call) {
    // A wrapper has the label of what it wraps.
    if (outer.role == name_role::module && outer.inputs == label && outer.key != key) return false;
    const python_line_reader read = read_python_line.load(std::memory_order_relaxed);
    if (read != nullptr) call.caller = read(outer.caller);
    call.key = key, call.role = name_role::module, call.inputs = label;
    call.site = call.inner = cached_site(thread, outer.inner, name_role::module, label);
    return call.site != outer.inner;
  });
}

bool enter_range(const void* key, std::string_view text) noexcept {
  return enter_call([&](thread_state& thread, const open_call& outer, open_call& call) {
    const u32 parent = site_within(thread, outer);
    call.key = key, call.role = name_role::range, call.caller = outer.caller;
    call.site = call.inner = intern_site(parent, name_role::range, text);
    return call.site != parent;
  });
}

void exit_call(const void* key) noexcept try {
  thread_state* thread = current_thread;
  open_call* call = thread == nullptr ? nullptr : find_call(*thread, key);
  if (call == nullptr) return;
  call->inputs = 0;
  push_call(*thread, *call, now_ticks());
  remove_call(*thread, *call);
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

}  // namespace kernlight::record
