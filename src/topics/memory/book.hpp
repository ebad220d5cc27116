// The live blocks of one allocator on one device, and what was live at its peak.
//
// What a block is for often shows only later. So nothing is copied at a peak: a block that is older than the peak is
// added to it when it is released, and a higher peak starts afresh.
#pragma once

#include "topics/memory/piles.hpp"

namespace kernlight::topics {

// How far the program has come.
struct program_progress {
  u64 step = 0;
  u64 pass = 0;  // counts the calls of outermost modules
  u64 time = 0;
};

// A block that was live from `start` until just before `end`, with what it turned out to be for.
struct block_life {
  u64 start, end, bytes;
  memory_kind kind;
  block_origin origin;
};
using life_listener = std::function<void(const block_life&)>;

class memory_book {
 public:
  struct high_mark {
    u64 bytes = 0, time = 0;
    std::optional<u64> step;
    block_origin origin;
  };

  memory_book(stream::context& in, origin_places& places, const program_progress& now)
      : in_(in), places_(places), now_(now) {}

  void tell_lives(const life_listener* listener) { on_life_ = listener; }
  // For a row that allocates or holds.
  void add(const format::allocation& row);
  void release(const format::allocation& row);
  void identify(const format::allocation& row);
  // After each of those. `level` may be more than the blocks that are known.
  void set_level(u64 level, const format::allocation& row);
  void forget_blocks();
  void end_step(bool was_traced);

  [[nodiscard]] std::size_t size() const { return blocks_.size() + piles_.size(); }
  [[nodiscard]] u64 known() const { return known_; }
  [[nodiscard]] const high_mark& peak() const { return peak_; }
  [[nodiscard]] u64 peak_of_last_step() const { return last_step_peak_; }
  [[nodiscard]] std::optional<memory_growth> growth(u64 least_rises) const {
    return piles_.growth(least_rises, places_);
  }

  // Both add up to what is given. The first ends the book. If the second `is_stale`, only what lasts is believed.
  memory_parts parts_at_peak(u64 bytes);
  [[nodiscard]] memory_parts parts_at_failure(u64 bytes, bool is_stale) const;
  // The blocks of this step from places that have one of many passes, and the most passes that a place has.
  [[nodiscard]] std::pair<memory_part, u64> of_many_passes() const;
  void for_each_block(auto&& visit) const {
    for (const auto& [address, each] : blocks_) visit(address, each.bytes);
  }

 private:
  struct block {
    u64 bytes = 0, number = 0;
    program_progress born;
    pile_finder::pile* pile = nullptr;
    block_origin origin;
    format::memory_use use = format::memory_use::unknown;
    bool is_earlier = false;
  };
  using amounts = std::map<std::pair<memory_kind, block_origin>, std::pair<u64, u64>>;  // blocks and bytes

  // `released` is null for a block that is still live.
  [[nodiscard]] memory_kind kind_of(const block& its, const stream::site* released, bool has_failed) const;
  void settle(const block& its, const stream::site* released);
  [[nodiscard]] memory_parts parts_of(const amounts& all, u64 traced, u64 whole) const;

  stream::context& in_;
  origin_places& places_;
  const program_progress& now_;
  const life_listener* on_life_ = nullptr;
  std::unordered_map<u64, block> blocks_;
  pile_finder piles_;
  amounts at_peak_;
  high_mark peak_;
  u64 known_ = 0, level_ = 0, step_peak_ = 0, last_step_peak_ = 0;
  u64 latest_ = 0, opened_at_ = 0, peak_at_ = 0;  // numbers of blocks
};

}  // namespace kernlight::topics
