#include "topics/memory/book.hpp"

#include <set>

#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

// The tensors of one step are still held by their variables during the next. One that lasts longer, and is not of a
// pile, is a cache, a workspace or data.
constexpr u64 lasting_steps = 3;
// Fewer may be by design, as in a siamese network or a pipeline.
constexpr u64 many_passes = 10;

bool is_recomputed(const stream::site& at) {
  if (at.backward->text.starts_with("Compiled")) return false;
  const stream::site* step = &at;
  while (step != at.backward && step != at.module) step = step->parent;
  return step != at.backward;
}

bool only_makes_a_tensor(const stream::site& at) {
  return at.outermost_op == nullptr || at.outermost_op->text == "aten::to" ||
         text::has_any(at.outermost_op->text, "empty zeros ones full rand arange _to_copy clone");
}

}  // namespace

memory_kind memory_book::kind_of(const block& its, const stream::site* released, bool has_failed) const {
  using enum memory_kind;
  if (its.use == format::memory_use::parameter) return parameters;
  if (its.use == format::memory_use::gradient) return gradients;
  if (its.use == format::memory_use::optimizer_state) return optimizer_state;
  if (its.is_earlier) return earlier;
  const stream::site& at = in_.sites[its.origin.site];
  if (in_.names[its.origin.owner].role == format::name_role::native && at.op == nullptr) return other;
  if (at.optimizer != nullptr) {
    const bool was_cut_short = has_failed && its.born.step == now_.step;
    const bool is_gone = released != nullptr && released->optimizer != nullptr && its.born.step == now_.step;
    return is_gone || (was_cut_short && !only_makes_a_tensor(at)) ? temporaries : optimizer_state;
  }
  if (now_.step >= its.born.step + lasting_steps && its.pile->by_blocks.rises() < 2) return other;
  if (at.backward != nullptr) {
    if (is_recomputed(at)) return activations;
    // Another tool's trace does not say which are gradients. They outlive the pass.
    return in_.file.is_foreign && (released == nullptr || released->backward == nullptr) ? gradients : temporaries;
  }
  if (released != nullptr && at.is_in_aten() && released->outermost_op == at.outermost_op) return temporaries;
  return at.module == nullptr && only_makes_a_tensor(at) ? other : activations;
}

void memory_book::settle(const block& its, const stream::site* released) {
  known_ -= its.bytes;
  piles_.add(*its.pile, -1, -static_cast<std::int64_t>(its.bytes), released != nullptr);
  if (on_life_ != nullptr)
    (*on_life_)({its.born.time, now_.time, its.bytes, kind_of(its, released, false), its.origin});
  if (its.number > peak_at_) return;
  auto& [count, bytes] = at_peak_[{kind_of(its, released, false), its.origin}];
  ++count, bytes += its.bytes;
}

void memory_book::add(const format::allocation& row) {
  const bool is_held = row.action == format::memory_action::hold;
  const auto [entry, is_new] = blocks_.try_emplace(row.address);
  if (!is_new) settle(entry->second, nullptr);
  const block_origin origin = block_origin::of(row);
  const bool is_unplaced = is_held && row.site == 0 && row.from == format::allocator::tensor &&
                           (in_.facts.process.flags & format::process::with_operators) != 0;
  entry->second = {row.bytes, is_held ? opened_at_ : ++latest_, now_, &piles_.of(origin), origin, row.use, is_unplaced};
  known_ += row.bytes;
  piles_.add(*entry->second.pile, 1, static_cast<std::int64_t>(row.bytes), !is_held);
}

void memory_book::release(const format::allocation& row) {
  if (const auto gone = blocks_.extract(row.address)) settle(gone.mapped(), &in_.sites[row.site]);
}

void memory_book::identify(const format::allocation& row) {
  const auto found = blocks_.find(row.address);
  if (found == blocks_.end()) return;
  block& its = found->second;
  its.use = row.use, its.origin.owner = static_cast<std::uint32_t>(row.owner);
  if (row.use == format::memory_use::kept_loss) its.pile->keeps_loss = true;
}

void memory_book::set_level(u64 level, const format::allocation& row) {
  level_ = level;
  step_peak_ = std::max(step_peak_, level);
  if (level <= peak_.bytes || !in_.file.window.has(row.time)) return;
  peak_ = {level, row.time, now_.step,
           row.action == format::memory_action::allocate ? block_origin::of(row) : block_origin{}};
  peak_at_ = latest_;
  at_peak_.clear();
}

void memory_book::forget_blocks() {
  for (const auto& [address, each] : blocks_) settle(each, nullptr);
  blocks_.clear();
  piles_.lose_track();
  opened_at_ = ++latest_;
}

void memory_book::end_step(bool was_traced) {
  if (!was_traced) return piles_.lose_track();
  piles_.end_step(now_.step, level_);
  last_step_peak_ = std::exchange(step_peak_, level_);
}

// A block from before the recording has only an estimated size, so the parts are cut to what there was.
memory_parts memory_book::parts_of(const amounts& all, u64 traced, u64 whole) const {
  std::map<std::pair<memory_kind, memory_place>, std::pair<u64, u64>> sums;
  u64 left = traced;
  for (const auto& [key, amount] : all) {
    auto& [count, bytes] = sums[{key.first, places_(key.second)}];
    count += amount.first, bytes += std::min(left, amount.second);
    left -= std::min(left, amount.second);
  }
  sums[{memory_kind::earlier, {}}].second += left;
  sums[{memory_kind::untraced, {}}].second += whole - traced;
  memory_parts parts;
  for (const auto& [key, amount] : sums) {
    if (amount.second > 0) parts.push_back({key.first, key.second, amount.first, amount.second});
  }
  std::ranges::stable_sort(parts, std::greater(), &memory_part::bytes);
  return parts;
}

memory_parts memory_book::parts_at_peak(u64 bytes) {
  forget_blocks();
  return parts_of(at_peak_, std::min(bytes, peak_.bytes), bytes);
}

memory_parts memory_book::parts_at_failure(u64 bytes, bool is_stale) const {
  amounts live;
  u64 believed = 0;
  for (const auto& [address, each] : blocks_) {
    const memory_kind kind = kind_of(each, nullptr, true);
    if (is_stale && kind != memory_kind::parameters && kind != memory_kind::optimizer_state) continue;
    auto& [count, its_bytes] = live[{kind, each.origin}];
    ++count, its_bytes += each.bytes, believed += each.bytes;
  }
  return parts_of(live, is_stale ? std::min(believed, bytes) : bytes, bytes);
}

std::pair<memory_part, u64> memory_book::of_many_passes() const {
  std::map<block_origin, std::pair<std::set<u64>, memory_part>> by_origin;
  for (const auto& [address, each] : blocks_) {
    if (each.born.step != now_.step || each.use != format::memory_use::unknown) continue;
    auto& [passes, part] = by_origin[each.origin];
    passes.insert(each.born.pass), ++part.blocks, part.bytes += each.bytes;
  }
  std::pair<memory_part, u64> all;
  u64 most = 0;
  for (const auto& [origin, its] : by_origin) {
    if (its.first.size() < many_passes) continue;
    all.first.blocks += its.second.blocks, all.first.bytes += its.second.bytes;
    all.second = std::max<u64>(all.second, its.first.size());
    if (its.second.bytes > most) most = its.second.bytes, all.first.place = places_(origin);
  }
  return all;
}

}  // namespace kernlight::topics
