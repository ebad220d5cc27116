#include "record/annotations.hpp"

#include <bit>

#include "record/calls.hpp"
#include "record/losses.hpp"
#include "record/position.hpp"

namespace kernlight::record {
namespace {

void if_recording(auto&& write) noexcept try {
  if (const audience_id audience = current_audience.load(std::memory_order_acquire)) write(this_thread(), audience);
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

u64 push_text(thread_state& thread, audience_id audience, std::string_view text) {
  constexpr std::size_t piece_bytes = 4096;
  text = text.substr(0, format::max_text_bytes);
  if (const u32 id = names.intern_value(text)) return id;
  for (std::size_t at = 0; at < text.size(); at += piece_bytes)
    thread.queue.push_with(text.substr(at, piece_bytes), event_header{event::text, at == 0, 0, audience}.pack());
  return both(0, static_cast<u32>(text.size()));
}

}  // namespace

[[gnu::noinline]] void push_metrics(thread_state& thread, audience_id audience, position where, u64 start,
                                    metrics values) {
  for (const metric& each : values) {
    auto type = format::value_type::integer;
    u64 bits = 0;
    if (const auto* integer = std::get_if<std::int64_t>(&each.value)) {
      bits = static_cast<u64>(*integer);
    } else if (const auto* real = std::get_if<double>(&each.value)) {
      type = format::value_type::real;
      bits = std::bit_cast<u64>(*real);
    } else if (const auto* text = std::get_if<std::string_view>(&each.value)) {
      type = format::value_type::text;
      bits = push_text(thread, audience, *text);
    }
    const event_header header{event::metric, static_cast<u32>(type), where.path, audience};
    thread.queue.push(header.pack(), start, both(names.intern(each.name), where.python_path), bits);
  }
}

metric_place begin_operation(std::string_view kernel, std::string_view name, metrics values) noexcept {
  metric_place place;
  if_recording([&](thread_state& thread, audience_id audience) {
    if (const u32 id = names.intern(kernel); std::exchange(thread.operation_kernel, id) == id) return;
    position here = position_of(thread);
    here.path = names.intern(here.path, name_role::operation, name);
    if (wants_python_stacks) here.python_path = names.intern(here.python_path, name_role::operation, name);
    thread.operation = here;
    place = {audience, here, now_ticks()};
    push_metrics(thread, audience, here, place.start, values);
    thread.queue.push(event_header{event::operation, 0, here.path, audience}.pack(), place.start,
                      u64{here.python_path});
  });
  return place;
}

metric_place place_of_scope() noexcept {
  metric_place place;
  if_recording([&](thread_state& thread, audience_id audience) {
    u32 path = innermost(thread, lane::scope);
    const std::vector<frame>& open = thread.frames(lane::scope);
    const bool is_on_top = !open.empty() && open.back().name == path;
    if (is_on_top && open.back().audience == 0) return;
    if (const u32 state = innermost(thread, lane::state))
      path = names.intern(path, name_role::state, names[state].text);
    place = {audience, {path, path}, is_on_top ? open.back().start : now_ticks()};
  });
  return place;
}

metric_place place_in_replay(const metric_place& captured) noexcept {
  metric_place place;
  if_recording([&](thread_state& thread, audience_id audience) {
    const auto below = [](u32 replay, u32 path) {
      return names.graft(names.intern(replay, name_role::state, format::captured_state), 0, path);
    };
    const position here = position_of(thread);
    place = {audience, {below(here.path, captured.where.path)}, now_ticks()};
    if (wants_python_stacks) place.where.python_path = below(here.python_path, captured.where.python_path);
  });
  return place;
}

void add_metrics(const metric_place& place, metrics values) noexcept try {
  if (place.audience != 0) push_metrics(this_thread(), place.audience, place.where, place.start, values);
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

void end_operation() noexcept {
  if (thread_state* thread = current_thread) thread->operation_kernel = 0;
}

void add_measurement(std::string_view source, std::string_view name, double value, std::string_view metadata) noexcept {
  if_recording([&](thread_state& thread, audience_id audience) {
    // Cut short, it would no longer be JSON.
    if (metadata.size() > format::max_text_bytes) metadata = R"json({"(omitted)": "more than 64 KiB"})json";
    const u64 text = push_text(thread, audience, metadata);
    thread.queue.push(event_header{event::measurement, 0, 0, audience}.pack(), now_ticks(),
                      both(names.intern(source), names.intern(name)), text, std::bit_cast<u64>(value));
  });
}

void expect_call(u32 kernel, const format::call& call) noexcept {
  if_recording([&](thread_state& thread, audience_id /*unused*/) {
    auto& [first, second] = thread.calls;
    auto& place = first.kernel == kernel || (first.kernel == 0 && second.kernel != kernel) ? first : second;
    place.kernel = 0;
    pack_call(call, place.packed);
    if (place.packed.view().size() > max_call_bytes) {
      count_loss(loss::arguments);
      format::call bare = call;
      bare.arguments = bare.metrics = bare.addresses = {};
      pack_call(bare, place.packed);
    }
    place.kernel = kernel;
  });
}

}  // namespace kernlight::record
