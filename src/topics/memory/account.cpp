#include "topics/memory/account.hpp"

#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

using format::allocator;
using format::memory_action;

// A program that has run out has shown that its growth matters, however soon that was.
constexpr u64 least_rises = 4, least_rises_at_failure = 2;
constexpr std::size_t most_failures = 8, most_segment_sizes = 64;
// What CUDA itself may hold for a context, with its code and stacks.
constexpr u64 largest_context = 2ULL << 30;

}  // namespace

memory_account::memory_account(u64 device, const stream::step_plan& plan, stream::context& in, origin_places& places,
                               const program_progress& now)
    : device_(device),
      plan_(plan),
      in_(in),
      places_(places),
      now_(now),
      tensors_(in, places, now),
      outside_(in, places, now),
      managed_(in, places, now),
      pinned_(in, places, now) {}

memory_book& memory_account::book_of(allocator from) {
  return from == allocator::tensor    ? tensors_
         : from == allocator::managed ? managed_
         : from == allocator::pinned  ? pinned_
                                      : outside_;
}

void memory_account::add(const format::allocation& row) {
  allowance_ += 8;
  if (row.action == memory_action::open) return open(row);
  if (row.action == memory_action::hold && is_repeating_ && (row.flags & format::allocation::repeats) != 0) return;
  if (row.action == memory_action::peak) return add_peak(row);
  if (is_segment(row.from)) {
    add_segment(row);
  } else if (row.action == memory_action::fail) {
    fail(row);
  } else if (row.action == memory_action::identify) {
    book_of(row.from).identify(row);
  } else if (row.action <= memory_action::hold) {
    add_block(row);
  }
  note_totals(row);
}

// One that is repeated for a cap's sake may be from before the steps that the file has.
void memory_account::add_peak(const format::allocation& row) {
  const bool repeats = (row.flags & format::allocation::repeats) != 0;
  has_allocator_ = true;
  if (!repeats) is_stale_ = true, go_on(row);
  if (!in_.file.window.has(row.time)) return;
  for (const auto& [mark, bytes] :
       {std::pair(&most_allocated_, row.allocated), std::pair(&most_reserved_, row.reserved)}) {
    if (bytes > mark->bytes || (bytes == mark->bytes && row.time < mark->time))
      *mark = {bytes, row.time, repeats ? std::nullopt : std::optional(now_.step), block_origin::of(row)};
  }
}

void memory_account::open(const format::allocation& row) {
  const bool repeats = (row.flags & format::allocation::repeats) != 0;
  is_repeating_ = repeats && is_open_;
  if (is_repeating_) return;
  is_trimmed_ = is_trimmed_ || repeats;
  is_open_ = true, is_stale_ = false;
  is_partial_ = (row.flags & format::allocation::partial) != 0;
  for (memory_book* each : {&tensors_, &outside_, &managed_, &pinned_}) each->forget_blocks();
  graph_segments_.clear(), graph_pools_ = 0;
  has_allocator_ = has_allocator_ || row.reserved > 0;
  tensors_.set_level(row.allocated, row);
  note_totals(row);
}

void memory_account::note_totals(const format::allocation& row) {
  if (row.reserved > most_reserved_.bytes && in_.file.window.has(row.time))
    most_reserved_ = {row.reserved, row.time, now_.step, {static_cast<std::uint32_t>(row.site)}};
}

void memory_account::add_block(const format::allocation& row) {
  memory_book& book = book_of(row.from);
  const bool is_tensor = row.from == allocator::tensor;
  if (row.action == memory_action::release) {
    if (is_tensor) book.set_level(row.allocated + row.bytes, row);  // which is news if it is the first row
    book.release(row);
  } else {
    book.add(row);
  }
  if (is_tensor && row.action == memory_action::hold) return;
  book.set_level(is_tensor ? row.allocated : book.known(), row);
  has_allocator_ = has_allocator_ || is_tensor;
  has_pool_ = has_pool_ || row.from == allocator::pool;
  if (is_tensor) end_giving_back(false), latest_site_ = row.site;
  if (row.action != memory_action::allocate) return;
  go_on(row);
  if (!is_tensor && row.from != allocator::pool) count(mallocs_, row);
}

// The allocator frees its cache and asks again within one request, so both have the same operator.
void memory_account::add_segment(const format::allocation& row) {
  is_expandable_ = row.from == allocator::expandable_segment;
  if (row.action == memory_action::release || row.action == memory_action::fail) {
    if (giving_back_ && giving_back_->first.site != row.site) end_giving_back(false);
    if (!giving_back_) giving_back_ = {row};
    giving_back_->was_refused = giving_back_->was_refused || row.action == memory_action::fail;
    if (const auto gone = graph_segments_.extract(row.address)) graph_pools_ -= gone.mapped();
    return;
  }
  if ((row.flags & format::allocation::of_graph) != 0) {
    graph_pools_ += row.bytes - std::exchange(graph_segments_[row.address], row.bytes);
    most_graph_pools_ = std::max(most_graph_pools_, graph_pools_);
    return;
  }
  if (row.action != memory_action::allocate) return;
  if (giving_back_) {
    const bool is_in_request = giving_back_->first.site == row.site && in_.sites[row.site].op != nullptr;
    end_giving_back(giving_back_->was_refused || is_in_request);
  }
  count(mallocs_, row);
  if (now_.step > 0 && segment_sizes_.size() < most_segment_sizes) segment_sizes_.insert(row.bytes);
}

void memory_account::end_giving_back(bool is_retry) {
  if (!giving_back_) return;
  if (is_retry || !in_.sites[giving_back_->first.site].is_in_aten())
    count(is_retry ? retries_ : emptyings_, giving_back_->first);
  giving_back_.reset();
}

u64 memory_account::total() const {
  const auto described = in_.facts.devices.find(device_);
  return reading_.total != 0 || described == in_.facts.devices.end() ? reading_.total
                                                                     : described->second.properties.memory_bytes;
}

// Without NVML it is inferred, unless this process may hold more than was seen.
u64 memory_account::held_by_others() const {
  const u64 used = reading_.total - std::min(reading_.total, reading_.free);
  if (reading_.process != 0) return used - std::min(used, reading_.process);
  return is_partial_ || is_stale_ || has_pool_ ? 0
                                               : reading_.unexplained - std::min(reading_.unexplained, largest_context);
}

u64 memory_account::unused_in_graph_pools() const {
  u64 unused = graph_pools_;
  tensors_.for_each_block([&](u64 address, u64 bytes) {
    const auto next = graph_segments_.upper_bound(address);
    if (next != graph_segments_.begin() && address - std::prev(next)->first < std::prev(next)->second)
      unused -= std::min(unused, bytes);
  });
  return unused;
}

void memory_account::fail(const format::allocation& row) {
  giving_back_.reset();
  if (!in_.file.window.has(row.time)) return;
  has_allocator_ = has_allocator_ || row.from == allocator::tensor;
  has_open_failure_ = true;
  const block_origin origin = block_origin::of(row);
  const stream::site& at = in_.sites[row.site];
  // cuDNN asks for a workspace once it has its output, and chooses another algorithm if that is refused.
  const bool is_workspace = at.op != nullptr && text::has_any(at.op->text, "convolution") &&
                            in_.sites[latest_site_].outermost_op == at.outermost_op;
  known_failure made{{}, origin, is_workspace};
  if (const auto same = std::ranges::find(failures_, origin, &known_failure::origin); same != failures_.end()) {
    made.facts = std::move(same->facts);
    ++made.facts.count;
    failures_.erase(same);
  }
  if (failures_.size() == most_failures) failures_.erase(failures_.begin());
  memory_failure& facts = failures_.emplace_back(std::move(made)).facts;
  facts.went_on = false;
  // Endless failures must not each cost a walk over all blocks.
  const u64 walk = tensors_.size() + outside_.size() + book_of(row.from).size();
  const bool is_examined = walk <= allowance_;
  allowance_ -= is_examined ? walk : 0;
  if (!is_examined && facts.count > 1) return;

  facts.when = describe({0, row.time, now_.step, origin});
  facts.from = row.from, facts.requested = row.bytes, facts.allocated = row.allocated, facts.reserved = row.reserved;
  facts.earlier_peak = has_fitted_;
  facts.total = total(), facts.limit = reading_.limit, facts.outside = outside_.known();
  facts.free = reading_.time == row.time ? std::optional(reading_.free) : std::nullopt;
  facts.of_others = facts.free ? held_by_others() : 0;
  facts.is_expandable = is_expandable_;
  if (!is_examined) return;
  const bool is_of_tensors = has_allocator_ && row.from != allocator::pinned &&
                             (row.from == allocator::tensor || row.allocated >= outside_.known());
  const memory_book& book = is_of_tensors ? tensors_ : book_of(row.from);
  facts.growth = book.growth(least_rises_at_failure);
  if (const auto more = outside_.growth(least_rises_at_failure);
      more && (!facts.growth || more->bytes > facts.growth->bytes))
    facts.growth = more;
  facts.graph_pools = unused_in_graph_pools();
  facts.live = book.parts_at_failure(is_of_tensors ? row.allocated : book.known(), is_stale_);
  if (!is_stale_) std::tie(facts.of_calls, facts.calls) = book.of_many_passes();
}

// A library with a cache of its own, as CuPy has, frees that and asks for the same again.
void memory_account::go_on(const format::allocation& row) {
  if (!std::exchange(has_open_failure_, false)) return;
  const known_failure& last = failures_.back();
  const bool is_asked_again =
      row.from != allocator::tensor && block_origin::of(row) == last.origin && row.bytes == last.facts.requested;
  if (last.may_be_tried_again || is_asked_again) count(retries_, row), failures_.pop_back();
  for (known_failure& each : failures_) each.facts.went_on = true;
}

void memory_account::end_step(bool was_traced) {
  end_giving_back(false);
  is_stale_ = is_stale_ || !was_traced;
  traced_steps_ += was_traced ? 1 : 0;
  for (memory_book* each : {&tensors_, &outside_, &managed_, &pinned_}) each->end_step(was_traced);
  if (was_traced && failures_.empty()) has_fitted_ = std::max(has_fitted_, tensors_.peak_of_last_step());
}

void memory_account::count(habit& its, const format::allocation& row) const {
  if (plan_.steady.start == 0 || !plan_.steady.has(row.time) || !in_.file.window.has(row.time)) return;
  ++its.count, ++its.places[block_origin::of(row)];
  if (std::exchange(its.latest_step, now_.step) != now_.step) ++its.steps;
}

memory_habit memory_account::describe(const habit& its) {
  const auto most = std::ranges::max_element(its.places, {}, [](const auto& each) { return each.second; });
  return {its.count, its.steps, 2 * its.steps + plan_.warm_up >= traced_steps_,
          most == its.places.end() ? memory_place{} : places_(most->first)};
}

memory_moment memory_account::describe(const memory_book::high_mark& mark) {
  return {mark.time - std::min(mark.time, in_.facts.process.start),
          plan_.source != stream::step_source::none ? mark.step : std::nullopt, places_(mark.origin)};
}

void memory_account::add_growth(memory_book& book, u64 capacity, device_memory& into) const {
  std::optional<memory_growth> found = book.growth(least_rises);
  if (!found) return;
  const bool counts_all_steps = plan_.is_paced || plan_.bursts.empty();
  if (capacity != 0 && counts_all_steps)
    found->runs_out_at =
        found->last_step + 1 + (capacity - std::min(capacity, book.peak_of_last_step())) / found->step_bytes;
  into.growths.push_back(std::move(*found));
}

device_memory memory_account::finish(bool has_pauses) {
  device_memory out{.device = device_,
                    .has_allocator = has_allocator_,
                    .is_partial = is_partial_,
                    .is_expandable = is_expandable_,
                    .total = total(),
                    .limit = reading_.limit,
                    .unexplained = reading_.unexplained};
  const auto room_beside = [&](u64 taken) { return out.total - std::min(out.total, out.unexplained + taken); };
  add_growth(tensors_, out.limit != 0 ? out.limit : room_beside(outside_.known()), out);
  add_growth(outside_, room_beside(has_allocator_ ? most_reserved_.bytes : 0), out);
  add_growth(managed_, 0, out), add_growth(pinned_, 0, out);

  memory_book& main = has_allocator_ ? tensors_ : outside_;
  const bool is_in_file =
      std::pair(main.peak().bytes, most_allocated_.time) >= std::pair(most_allocated_.bytes, main.peak().time);
  const memory_book::high_mark& peak = is_in_file ? main.peak() : most_allocated_;
  const memory_book::high_mark& reserved = has_allocator_ ? most_reserved_ : peak;
  out.peak_allocated = peak.bytes, out.peak_reserved = reserved.bytes;
  out.peak = describe(peak), out.reserved_peak = describe(reserved);
  out.at_peak = main.parts_at_peak(peak.bytes);
  if (has_allocator_) out.peak_outside = outside_.peak().bytes, out.outside = outside_.parts_at_peak(out.peak_outside);
  out.peak_managed = managed_.peak().bytes, out.peak_pinned = pinned_.peak().bytes, out.graph_pools = most_graph_pools_;
  const bool has_budget = in_.facts.process.overhead_ppm != 0;
  out.is_exact = in_.facts.dropped == 0 && !in_.is_cut_or_damaged() &&
                 (has_allocator_ ? has_budget || !has_pauses : !has_pauses && !is_partial_ && !is_trimmed_);

  for (auto each = failures_.rbegin(); each != failures_.rend(); ++each) out.failures.push_back(std::move(each->facts));
  out.retries = describe(retries_), out.emptyings = describe(emptyings_), out.mallocs = describe(mallocs_);
  out.segment_sizes = segment_sizes_.size();
  return out;
}

}  // namespace kernlight::topics
