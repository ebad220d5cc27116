#include "record/step_ends.hpp"

#include "record/interpreter.hpp"
#include "record/losses.hpp"
#include "record/pacer.hpp"
#include "record/position.hpp"

namespace kernlight::record {
namespace {

using format::step_source;

void with_pacer(auto&& tell) noexcept try {
  if (pacer* its = pacer::current()) tell(*its);
} catch (const std::exception&) {
  count_loss(loss::memory);
}

bool is_watched(std::string_view name) { return (watched_names & bit_of_name(name)) != 0; }
bool is_of_optimizer(std::string_view range) { return range.starts_with(format::optimizer_range); }

}  // namespace

// An NVTX range may end under a library's lock, so the interpreter's is not waited for.
void tell_pacer_of_scope(u32 path, bool begins) noexcept {
  if (const std::string& name = names[path].text; is_watched(name))
    with_pacer([&](pacer& its) { its.pass_scope(name, begins); });
}

bool announce_range(std::string_view name) noexcept {
  if (!pacer_wants_steps.load(std::memory_order_relaxed) || current_audience == 0) return false;
  bool ends_step = false;
  if (is_watched(name)) with_pacer([&](pacer& its) { ends_step = its.announce(name); });
  return ends_step || is_of_optimizer(name);
}

void pass_range(u32 site) noexcept {
  if (!pacer_wants_steps.load(std::memory_order_relaxed)) return;
  const name_table::entry& range = names[site];
  if (is_watched(range.text)) with_pacer([&](pacer& its) { its.end_range(range.text); });
  if (!is_of_optimizer(range.text) || current_thread->borrows_position) return;
  const interpreter* python = the_interpreter;
  const u64 key = format::hash(range.text) + (python == nullptr ? 0 : python->stepping_optimizer());
  with_pacer([&](pacer& its) { its.end_step(step_source::optimizer, key); });
}

void mark_step() noexcept try {
  if (const audience_id audience = current_audience.load(std::memory_order_acquire))
    this_thread().queue.push(event_header{event::step, 0, 0, audience}.pack(), now_ticks());
  if (pacer_wants_steps.load(std::memory_order_relaxed))
    with_pacer([](pacer& its) { its.end_step(step_source::call, 0); });
} catch (const std::bad_alloc&) {
  count_loss(loss::memory);
}

// Of several optimizers, it is the one that stepped last before any stepped again. Another takes its place by stepping
// twice without it.
bool step_picker::ends_step(step_source source, u64 key) {
  constexpr std::size_t most_optimizers = 4096;
  best_ = std::min(best_, source);
  if (source != step_source::optimizer || source != best_) return source == best_;
  const bool comes_again = std::ranges::count(stepped_, key) > 0;
  if (comes_again) last_optimizer_ = stepped_.back();
  if (comes_again || key == last_optimizer_ || stepped_.size() == most_optimizers) stepped_.clear();
  if (key != last_optimizer_) stepped_.push_back(key);
  return key == last_optimizer_;
}

}  // namespace kernlight::record
