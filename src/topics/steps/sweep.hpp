// Goes once through a file's time, and charges each instant to a part and to a step.
//
// While a GPU works, the time is that work's. A gap is charged to what held back the launch that ended it. A step ends
// when its mark has passed and the work launched before that has finished.
#pragma once

#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "format/records.hpp"
#include "stats/nearly_sorted.hpp"
#include "stats/room.hpp"
#include "topics/steps/parts.hpp"

namespace kernlight::topics {

using format::u64;

class sweep {
 public:
  using u32 = std::uint32_t;
  static constexpr u64 never = ~u64{0};

  struct work {
    u64 start, end;
    u64 launched;  // `never` if that is not known
    u32 thread, site;
    u32 recording_ns;        // what it cost the host to record it
    std::uint16_t replayed;  // the kernels of its graph, or 0
    part kind;
    bool starts_late;  // it is a graph or a copy, whose call does much before the GPU can start
  };
  // A stretch in which a thread waits, or is within a long operator.
  struct span {
    u64 start, end;
    u32 thread, site, name;
    part kind;
  };
  // Time without computing or copying. `exposed_ns` is what a synchronization has kept the GPU's queue from hiding,
  // whatever its cause.
  struct charge {
    part kind;
    u32 site, name;
    u64 ns, exposed_ns;
  };
  struct listener {
    std::function<void(const charge&)> on_idle;
    std::function<void(u64 mark, u64 end, const budget&)> on_step;
  };

  // Without a GPU, the works are the host's own operators.
  sweep(bool has_gpu, listener to) : to_(std::move(to)), has_gpu_(has_gpu) {}

  // Each gap then comes after its charges, with the part that has most of it.
  void tell_gaps(std::function<void(u64 start, u64 end, part)> on_gap) { on_gap_ = std::move(on_gap); }

  // They may come somewhat out of order.
  [[gnu::always_inline]] void add(const work& given) {
    stats::make_room(works_, most_held);
    stats::append_by_start(works_, given, sorted_);
    if (works_.size() >= most_held) [[unlikely]]
      retire(most_held / 2);
  }
  void add(const span& given);
  void add_end(u64 time);

  // Returns what follows the last end.
  budget finish();

 private:
  static constexpr std::size_t most_held = 1U << 16;

  void retire(std::size_t count);
  void take(const work& next);
  void close_step(u64 latest, const work* next);
  void advance(u64 until, const work* next);
  void charge_and_tell_gap(u64 until, const work* next);
  void charge_gap(u64 until, const work* next);
  void charge_replay(u64 until, const work& first);
  void follow_clocks(const work& after_gap);
  void charge_host(u64 until, const work* next);
  void charge_late_launch(u64 ns, u32 site, u32 name);
  void note_synchronization(const span& wait);
  void add_idle(const charge& made);

  struct starts_later {
    bool operator()(const span& a, const span& b) const { return a.start > b.start; }
  };

  listener to_;
  std::function<void(u64, u64, part)> on_gap_;
  bool has_gpu_;
  std::vector<work> works_;
  std::size_t sorted_ = 0;
  std::priority_queue<span, std::vector<span>, starts_later> coming_;
  std::vector<span> current_;
  std::deque<u64> ends_;

  u64 now_ = 0, busy_until_ = 0;
  std::array<u64, 3> until_{};  // for each kind of work
  u32 communicating_at_ = 0;
  budget step_;
  u64 recording_ns_ = 0;                         // by which the host is behind, since it last waited for the GPU
  u64 replay_launched_ = never, replay_ns_ = 0;  // the second only until the replay's first kernel has begun

  // From the start of a launch call until an idle GPU can run the kernel, by their two clocks.
  static constexpr u64 least_latency_ns = 12'000;
  u64 latency_ns_ = least_latency_ns, latency_at_ = 0;

  // The lead over the GPU that the host gave up in its latest synchronization, and that would have hidden later gaps.
  struct {
    u32 site = 0, name = 0;
    u64 end = 0, for_launches = 0, for_all = 0, steps_ago = 0;
  } lead_;
};

}  // namespace kernlight::topics
