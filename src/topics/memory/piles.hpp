// Finds the places whose live memory rises from one step's end to the next, and does not come down again.
#pragma once

#include "topics/memory/origins.hpp"

namespace kernlight::topics {

// One figure, from step to step. Steps are known by how many were compared before them.
class rising {
 public:
  void add(std::int64_t change, u64 compared);
  // It has risen that often and lately, to twice as high as anything from which it ever fell back.
  [[nodiscard]] bool goes_on(u64 least_rises, u64 compared) const;
  [[nodiscard]] u64 per_step(u64 compared) const { return static_cast<u64>(net_) / (compared - first_ + 1); }
  [[nodiscard]] u64 rises() const { return rises_; }
  [[nodiscard]] bool has_just_begun(u64 compared) const { return rises_ == 1 && first_ == compared; }

 private:
  std::int64_t net_ = 0, highest_ = 0, fell_from_ = 0;
  u64 rises_ = 0, first_ = 0, last_ = 0;
};

class pile_finder {
 public:
  struct pile {
    std::int64_t blocks = 0, bytes = 0;          // live
    std::int64_t new_blocks = 0, new_bytes = 0;  // since the last step ended
    rising by_blocks, by_bytes;
    u64 first_step = 0, first_level = 0;
    bool is_touched = false, keeps_loss = false;
  };

  // It keeps its address.
  pile& of(const block_origin& origin) {
    return piles_[origin.site | u64{origin.owner} << 24 | static_cast<u64>(origin.from) << 48];
  }
  // A block from an opening balance is no change.
  void add(pile& to, std::int64_t blocks, std::int64_t bytes, bool is_change);
  // The blocks are no longer known, so the step that is under way is not compared.
  void lose_track();
  // `level` is all that is allocated.
  void end_step(u64 index, u64 level);

  [[nodiscard]] std::size_t size() const { return piles_.size(); }
  [[nodiscard]] std::optional<memory_growth> growth(u64 least_rises, origin_places& places) const;

 private:
  std::unordered_map<u64, pile> piles_;
  std::vector<pile*> touched_;
  u64 compared_ = 0, latest_step_ = 0, latest_level_ = 0;
  bool has_baseline_ = false, has_gaps_ = false;
};

}  // namespace kernlight::topics
