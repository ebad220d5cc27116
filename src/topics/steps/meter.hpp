// Gives one file's records to the sweep, and sums up what that finds.
#pragma once

#include "topics/steps/listing.hpp"
#include "topics/steps/paced.hpp"
#include "topics/steps/slow_clocks.hpp"
#include "topics/steps/sweep.hpp"

namespace kernlight::topics {

class step_meter {
 public:
  step_meter(const stream::step_plan& plan, stream::context& in, std::vector<listed_step>* listing = nullptr,
             gap_listener on_gap = {});

  void add(const stream::step_end& end);
  void add(const format::paced_step& step);
  void add(const format::operator_call& call);
  void add(const format::host_wait& wait);
  void add(const format::pause& pause);
  void add(const format::device_reading& reading) { clocks_.add(reading); }
  void add(const format::launch& launch) { launches_ += in_.is_steady && launch.change() > 0 ? 1 : 0; }
  void add(const format::kernel& kernel);
  void add(const format::transfer& transfer);
  void add(const format::collective& collective);
  void finish(steps& into);

 private:
  using place_key = std::tuple<part, sweep::u32, sweep::u32>;  // with a site and a name

  struct kept_step {
    u64 index, start;
    budget spent;
    std::array<sweep::charge, part_count> largest;
  };

  void add_work(const format::gpu_work& work, part kind);
  std::uint16_t size_of_graph(const format::gpu_work& kernel);
  void add_span(part kind, u64 thread, u64 site, u64 name, u64 start, u64 duration);
  void on_idle(const sweep::charge& made);
  void on_gap(u64 start, u64 end, part kind);
  void on_step(u64 mark, u64 end, const budget& spent);
  [[nodiscard]] bool is_steady() const { return !has_steady_ || closed_ >= leading_; }
  void commit(const budget& spent);
  host_place place_of(const place_key& key);
  void add_sampled_end(u64 time, u64 index);
  void find_cause(const kept_step& step, slow_step& row);
  void list_slow_steps(steps& into);
  void list_slow_paced_steps(steps& into);

  const stream::step_plan plan_;
  stream::context& in_;
  std::vector<listed_step>* listing_;
  gap_listener on_gap_;
  std::array<sweep::charge, part_count> in_gap_{};  // the largest of each part
  std::map<place_key, host_place> causes_of_gaps_;
  const bool has_steady_;
  const u64 before_first_;  // 1 if the start-up is closed like a step, before the first
  const u64 leading_;       // that, and the steps of warm-up
  stream::step_landmarks landmarks_;
  sweep sweep_;
  u64 latest_launch_ = 0;
  u64 operators_ = 0, launches_ = 0;  // of the steady steps so far
  std::set<const stream::site*> uploads_;
  std::map<u64, std::uint16_t> graph_sizes_;
  struct {
    std::optional<u64> launch;
    std::uint16_t size = 0, *counted = nullptr;
  } replay_;

  // Of the step at hand, which counts only once it has ended.
  std::map<place_key, idle_row> pending_;
  std::array<sweep::charge, part_count> largest_{};
  u64 pending_late_ns_ = 0, pending_stalled_ns_ = 0;

  u64 closed_ = 0, latest_mark_ = 0, step_start_ = 0, steady_start_ = 0, long_late_ns_ = 0, stalled_ns_ = 0;
  std::array<u64, 2> longest_late_{};
  budget spent_;
  stats::distribution durations_;
  std::array<stats::distribution, part_count> by_part_;
  std::map<place_key, idle_row> idle_;
  std::multimap<u64, kept_step> slowest_;
  bool communicates_ = false;
  std::deque<step_cost> latest_;

  // With a budget. An end has its step's number, and its burst unless the step was not traced whole.
  paced_steps paced_;
  slow_clocks clocks_;
  std::deque<std::pair<u64, std::optional<std::size_t>>> sampled_ends_;
  std::array<std::vector<u64>, part_count> by_burst_;
};

}  // namespace kernlight::topics
