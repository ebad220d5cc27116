// All the allocations of one device in one file.
#pragma once

#include <set>

#include "topics/memory/book.hpp"

namespace kernlight::topics {

class memory_account {
 public:
  memory_account(u64 device, const stream::step_plan& plan, stream::context& in, origin_places& places,
                 const program_progress& now);

  void tell_lives(const life_listener* listener) { tensors_.tell_lives(listener), outside_.tell_lives(listener); }
  void add(const format::allocation& row);
  void add(const format::memory_reading& reading) { reading_ = reading; }
  void end_step(bool was_traced);
  device_memory finish(bool has_pauses);

 private:
  struct habit {
    u64 count = 0, steps = 0, latest_step = ~u64{0};
    std::map<block_origin, u64> places;
  };
  // The allocator has given segments back, or was refused one. What comes next shows why.
  struct giving_back {
    format::allocation first;
    bool was_refused = false;
  };
  struct known_failure {
    memory_failure facts;
    block_origin origin;
    bool may_be_tried_again = false;  // by a library, so that the program never learns of it
  };

  memory_book& book_of(format::allocator from);
  void add_peak(const format::allocation& row);
  void open(const format::allocation& row);
  void add_block(const format::allocation& row);
  void add_segment(const format::allocation& row);
  void end_giving_back(bool is_retry);
  void note_totals(const format::allocation& row);
  void fail(const format::allocation& row);
  void go_on(const format::allocation& row);
  [[nodiscard]] u64 held_by_others() const;
  [[nodiscard]] u64 unused_in_graph_pools() const;
  [[nodiscard]] u64 total() const;
  void count(habit& its, const format::allocation& row) const;
  memory_habit describe(const habit& its);
  memory_moment describe(const memory_book::high_mark& mark);
  void add_growth(memory_book& book, u64 capacity, device_memory& into) const;

  u64 device_;
  const stream::step_plan& plan_;
  stream::context& in_;
  origin_places& places_;
  const program_progress& now_;
  memory_book tensors_, outside_, managed_, pinned_;
  std::map<u64, u64> graph_segments_;
  u64 graph_pools_ = 0, most_graph_pools_ = 0;
  memory_book::high_mark most_allocated_, most_reserved_;  // the first is of moments that are not in the file
  format::memory_reading reading_;
  std::optional<giving_back> giving_back_;
  habit retries_, emptyings_, mallocs_;
  std::set<u64> segment_sizes_;
  std::vector<known_failure> failures_;  // the latest last
  u64 has_fitted_ = 0;                   // the highest peak of a step before any failure
  u64 traced_steps_ = 0, latest_site_ = 0;
  u64 allowance_ = 1U << 23;  // of blocks to look at for failures
  bool has_allocator_ = false, is_expandable_ = false, has_pool_ = false;
  bool is_open_ = false, is_repeating_ = false, is_stale_ = false, is_partial_ = false, is_trimmed_ = false;
  bool has_open_failure_ = false;
};

}  // namespace kernlight::topics
