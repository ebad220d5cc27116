// The steps of a program: how long they take, where that time goes, and which were slow.
#pragma once

#include "stats/margin.hpp"
#include "stream/steps.hpp"
#include "topics/question.hpp"
#include "topics/steps/rank_budget.hpp"

namespace kernlight::topics {

struct slow_step {
  std::size_t file = 0;
  u64 index = 0, start_ns = 0, duration_ns = 0;  // it starts that long after its recording
  u64 excess_ns = 0;                             // of its cause, over the median step's
  host_place cause;
  bool is_traced = true;
  u64 throttling = 0, clock_khz = 0;  // if that explains it: NVML's reasons, and the clock

  void fields(auto& visit) {
    visit(file, index, start_ns, duration_ns, excess_ns, cause, is_traced, throttling, clock_khz);
  }
};

class step_meter;

class steps {
 public:
  static constexpr auto name = "steps";

  steps();
  steps(steps&& other) noexcept;
  steps& operator=(steps&& other) noexcept;
  ~steps();

  void begin_file(const stream::step_plan& plan, stream::context& in);
  void read(const format::step_mark& mark, stream::context& in);
  void read(const format::paced_step& step, stream::context& in);
  void read(const format::operator_call& call, stream::context& in);
  void read(const format::host_wait& wait, stream::context& in);
  void read(const format::pause& pause, stream::context& in);
  void read(const format::device_reading& reading, stream::context& in);
  void read(const format::launch& launch, stream::context& in);
  void read(const format::kernel& kernel, stream::context& in);
  void read(const format::transfer& transfer, stream::context& in);
  void read(const format::collective& collective, stream::context& in);
  void end_file(stream::context& in);
  void merge(steps& part, const stream::placement& at);
  void fields(auto& visit) {
    visit(source, scope, count, warm_up, start_up_ns, has_gpu, durations, spent, idle, long_late_ns, stalled_ns, slow,
          paced, by_file);
    for (stats::margin& each : margins) visit(each);
  }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  // Of all steady steps, traced or not.
  [[nodiscard]] const stats::distribution& wall_times() const { return paced.count() > 0 ? paced : durations; }
  [[nodiscard]] double traced_share() const {
    return stats::share(durations.count(), wall_times().count()).value_or(1);
  }

  // Those of one part, the most idle time first.
  [[nodiscard]] std::vector<std::pair<host_place, idle_row>> places_of(part kind) const;
  // The line that has most of that part, if it has a third.
  [[nodiscard]] std::optional<code::source_line> main_line_of(part kind) const;

  // Of the process that has most steps.
  stream::step_source source = stream::step_source::none;
  std::string scope;
  u64 count = 0, warm_up = 0, start_up_ns = 0;

  // Of the steady steps that were traced. Without those, `spent` to `stalled_ns` are of the whole run.
  bool has_gpu = false;
  stats::distribution durations;
  budget spent;
  std::map<host_place, idle_row> idle;
  u64 long_late_ns = 0;         // the part of `launching` in gaps of 10 us or more. Without steps, less the two longest
  u64 stalled_ns = 0;           // the part in gaps too long to be the cost of a launch
  std::vector<slow_step> slow;  // the slowest first
  std::vector<rank_budget> by_file;  // empty for one that does not communicate

  // With a budget.
  stats::distribution paced;
  std::array<stats::margin, part_count> margins;  // of `spent`

 private:
  std::unique_ptr<step_meter> meter_;                     // while a file is read
  std::map<std::size_t, std::pair<u64, u64>> in_cycles_;  // `count` and `warm_up` of each process
};

inline constexpr std::string_view in_the_optimizer = "the optimizer";  // as a `host_place` has it
inline constexpr std::string_view timing_of_ddp = "DDP's timing of its first ten steps and every hundredth";
inline constexpr u64 longest_launch_ns = 200'000;
inline constexpr std::size_t most_slow_steps = 100;

}  // namespace kernlight::topics
