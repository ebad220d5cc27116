#include "record/scopes.hpp"

#include <fmt/format.h>

#include <cstring>

#include "record/annotations.hpp"
#include "record/losses.hpp"
#include "record/names.hpp"
#include "record/position.hpp"
#include "record/step_ends.hpp"

namespace kernlight::record {
namespace {

void write_metrics(thread_state& thread, const frame& scope, metrics values) {
  push_metrics(thread, scope.audience, {scope.name, scope.name}, scope.start, values);
}

// A call to memcmp costs more than a short name's comparison.
[[gnu::always_inline]] inline bool same_text(std::string_view a, std::string_view b) {
  const std::size_t size = a.size();
  if (size != b.size()) return false;
  const auto same_ends = [&](auto word) {
    const auto same_at = [&](std::size_t at) { return std::memcmp(&a[at], &b[at], sizeof word) == 0; };
    return same_at(0) && same_at(size - sizeof word);
  };
  if (size >= 4 && size <= 8) return same_ends(u32{});
  if (size > 8 && size <= 16) return same_ends(u64{});
  return a == b;
}

// A name usually comes from the same address as the last time, which saves hashing it.
[[gnu::always_inline]] inline u32 path_of_scope(thread_state& thread, u32 parent, std::string_view name) {
  const u64 key = (reinterpret_cast<std::uintptr_t>(name.data()) + parent) * 0x9e3779b97f4a7c15;
  const name_table::entry*& recent = thread.recent_scopes[(key >> 32) % thread.recent_scopes.size()];
  if (recent != nullptr && recent->parent == parent && same_text(recent->text, name)) [[likely]]
    return recent->id;
  const u32 path = names.intern(parent, name_role::scope, name);
  if (path != parent) recent = &names[path];
  return path;
}

// Fills in the frame that `place()` returns. That is made only after the outer frame has been read.
[[gnu::always_inline]] inline void begin(thread_state& thread, lane which, owner_id owner, std::string_view name,
                                         metrics values, u32 detail, auto&& place, std::optional<u32> parent = {}) {
  const audience_id audience = current_audience.load(std::memory_order_acquire);
  const u32 outer = parent ? *parent : innermost(thread, which);
  u32 id = outer;
  if (audience != 0) [[likely]]
    id = which == lane::scope ? path_of_scope(thread, outer, name) : names.intern(name);
  if (which == lane::scope && id != outer) pass_scope(id, true);
  frame& opened = place();
  opened.owner = owner;
  opened.name = id;
  if (owner == by_hand) opened.name_hash = format::hash(name);
  const u64 start = opened.start = now_ticks();
  if (which == lane::scope && id != outer &&
      thread.queue.push(event_header{event::enter, detail, id, audience}.pack(), start)) [[likely]] {
    opened.audience = audience;
    if (!values.empty()) write_metrics(thread, opened, values);
  }
}

[[gnu::always_inline]] inline void end(thread_state& thread, const frame& opened, metrics values, u32 detail = 0) {
  if (opened.audience == 0) return;
  const u64 now = now_ticks();
  if (!values.empty()) write_metrics(thread, opened, values);
  thread.queue.push<true>(event_header{event::exit, detail, opened.name, opened.audience}.pack(), opened.start, now);
  pass_scope(opened.name, false);
}

frame* find_in(std::vector<frame>& frames, owner_id owner) {
  for (auto each = frames.rbegin(); each != frames.rend(); ++each) {
    if (each->owner == owner) [[likely]]
      return &*each;
  }
  return nullptr;
}

[[gnu::always_inline]] inline bool enter_frame(lane which, owner_id owner, std::string_view name, metrics values,
                                               u32 detail) noexcept try {
  thread_state& thread = this_thread();
  begin(thread, which, owner, name, values, detail, [&]() -> frame& { return thread.frames(which).emplace_back(); });
  return true;
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
  return false;
}

[[gnu::always_inline]] inline bool exit_frame(lane which, owner_id owner, metrics values) noexcept {
  thread_state* thread = current_thread;
  if (thread == nullptr) return false;
  std::vector<frame>& frames = thread->frames(which);
  const frame* found = find_in(frames, owner);
  if (found == nullptr) return false;
  end(*thread, *found, values);
  frames.erase(frames.begin() + (found - frames.data()));
  return true;
}

}  // namespace

bool enter(lane which, owner_id owner, std::string_view name, metrics values, u32 detail) noexcept {
  return enter_frame(which, owner, name, values, detail);
}

void hold_place(owner_id owner) {
  thread_state& thread = this_thread();
  thread.frames(lane::scope).push_back({now_ticks(), 0, owner, innermost(thread, lane::scope)});
}

bool exit(lane which, owner_id owner, metrics values) noexcept { return exit_frame(which, owner, values); }

void exit_checking_order(owner_id owner, metrics values) noexcept {
  thread_state* thread = current_thread;
  if (thread == nullptr) return;
  std::vector<frame>& frames = thread->frames(lane::scope);
  const frame* found = find_in(frames, owner);
  if (found == nullptr) return;
  const frame ending = *found;
  const bool was_innermost = found == &frames.back();
  frames.erase(frames.begin() + (found - frames.data()));
  const bool has_nested = was_innermost && names[ending.name].parent == (frames.empty() ? 0 : frames.back().name);
  end(*thread, ending, values, has_nested ? floating : 0);
}

bool enter_plain(owner_id owner, std::string_view name) noexcept {
  return enter_frame(lane::scope, owner, name, {}, 0);
}

bool exit_plain(owner_id owner) noexcept { return exit_frame(lane::scope, owner, {}); }

const frame* find_frame(lane which, owner_id owner) noexcept {
  return current_thread == nullptr ? nullptr : find_in(current_thread->frames(which), owner);
}

frame open(lane which, owner_id owner, std::string_view name, metrics values, u32 detail,
           std::optional<u32> parent) noexcept try {
  frame opened;
  begin(this_thread(), which, owner, name, values, detail | floating, [&]() -> frame& { return opened; }, parent);
  return opened;
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
  return {};
}

void close(const frame& opened, metrics values, bool has_nested) noexcept try {
  end(this_thread(), opened, values, has_nested ? floating : 0);
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

void check_exit(lane which, const frame* innermost, std::string_view name) {
  if (innermost == nullptr) {
    throw std::invalid_argument(
        fmt::format("exit_{0} has nothing to close: no enter_{0} is open on this thread or task. "
                    "Pair each exit_{0} with an enter_{0}.",
                    which == lane::scope ? "scope" : "state"));
  }
  if (name.empty() || format::hash(name) == innermost->name_hash) return;
  const std::string open_name = innermost->audience == 0 ? "another" : "\"" + names[innermost->name].text + "\"";
  throw std::invalid_argument(fmt::format(
      "exit_scope(\"{}\") does not match: the innermost scope is {}. Exit scopes in the reverse order of entering.",
      name, open_name));
}

void close_all(thread_state& thread) noexcept {
  std::vector<frame>& frames = thread.frames(lane::scope);
  for (; !frames.empty(); frames.pop_back()) end(thread, frames.back(), {});
}

}  // namespace kernlight::record
