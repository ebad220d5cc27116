#include "stream/tracks.hpp"

#include <map>

#include "format/artifacts.hpp"
#include "format/value_codec.hpp"
#include "stream/context.hpp"

namespace kernlight::stream {
namespace {

// A longer track is handed over in pieces.
constexpr std::size_t most_held_events = 1U << 22;

struct grid_facts {
  u64 cycles = 0, ns = 0;
  std::vector<format::kernel> launches;  // by start. Each replay of a graph's node has the same id.
  // When one of its tracks ended in each launch, and how long it took, by the GPU's timer.
  std::pair<u64, u64> witness;
  std::vector<std::pair<u64, u64>> witnessed;
};

std::shared_ptr<const probed_kernel> describe_probes(u64 id, const std::string& encoded) try {
  auto kernel = std::make_shared<probed_kernel>(probed_kernel{.id = id, .described = format::decode(encoded)});
  kernel->name = demangle(kernel->described["kernel"].text());
  kernel->shifts_time = kernel->described["mode"].text().find("time_shift") != std::string::npos;
  for (const format::value& site : kernel->described["sites"].items()) {
    std::optional<std::size_t> parent = site["parent"].count();
    if (parent >= kernel->sites.size()) parent.reset();
    kernel->sites.push_back({site["kind"].text(),
                             site["name"].text(),
                             parent,
                             {site["file"].text(), site["line"].count().value_or(0)},
                             site["moved_out"].count().value_or(0),
                             site["moved_in"].count().value_or(0)});
  }
  return kernel;
} catch (const format::malformed&) {
  return nullptr;
}

class track_reader {
 public:
  track_reader(const input& file, const std::string& kernel, const std::function<void(const track&)>& visit)
      : file_(file), wanted_(kernel), visit_(visit) {}

  void run() {
    survey();
    if (grids_.empty()) return;
    context(file_).read([&](const format::kernel& kernel) {
      const auto grid = grids_.find({kernel.device, kernel.grid_id});
      if (kernel.grid_id != 0 && grid != grids_.end()) grid->second.launches.push_back(kernel);
    });
    for (auto& each : grids_) {
      std::sort(each.second.launches.begin(), each.second.launches.end(),
                [](const auto& a, const auto& b) { return a.start < b.start; });
      std::sort(each.second.witnessed.begin(), each.second.witnessed.end());
    }
    context(file_).read([&](const format::track_part& part) { add(part); });
    while (!open_.empty()) finish(open_.begin());
  }

 private:
  struct event {
    u64 cycle, code;
  };
  struct open_track {
    format::track_part latest;  // its texts are gone
    std::vector<event> events;
    u64 next_event = 0, lost = 0;
  };
  using open_tracks = std::map<std::array<u64, 4>, open_track>;

  void survey() {
    const auto on_clock = [&](const format::gpu_clock& clock) {
      offsets_[{clock.device, clock.gpu_ns}] = clock.time - clock.gpu_ns;
    };
    const auto on_pause = [&](const format::pause& /*unused*/) { was_paused_ = true; };
    const auto on_part = [&](const format::track_part& part) {
      grid_facts& grid = grids_[{part.device, part.grid_id}];
      if ((part.flags & format::track_part::last) == 0) return;
      if (grid.witnessed.empty()) grid.witness = {part.cta, part.warp};
      if (part.tracks == 0 ? grid.witness == std::pair(part.cta, part.warp)
                           : (part.flags & format::track_part::opens_launch) != 0)
        grid.witnessed.emplace_back(part.end_ns, part.tracks == 0 ? part.track_ns : 0);
      grid.cycles += part.track_cycles;
      grid.ns += part.track_ns;
      all_.cycles += part.track_cycles;
      all_.ns += part.track_ns;
    };
    in_.read(
        format::visitors{[](const format::artifact&) {}, [](const format::content&) {}, on_clock, on_pause, on_part});
  }

  const std::shared_ptr<const probed_kernel>& kernel_of(u64 table) {
    const auto [entry, is_new] = kernels_.try_emplace(table);
    if (is_new) {
      if (const auto encoded = in_.artifacts.load(format::owner_of_probes(table), "table"))
        entry->second = describe_probes(table, *encoded);
      if (entry->second && !wanted_.empty() && entry->second->name != wanted_) entry->second = nullptr;
    }
    return entry->second;
  }

  void add(const format::track_part& part) {
    const auto& kernel = kernel_of(part.table);
    if (!kernel) return;
    format::byte_cursor sites(part.sites), cycles(part.cycles);
    if ((part.flags & format::track_part::sums) != 0) {
      begin(part);
      for (site_total& each : made_.totals) {
        if (sites.left() > 0) each = {sites.varint(), cycles.varint()};
      }
      if (kernel->shifts_time) shift_sums();
      return hand_over();
    }
    const std::array key{part.device, part.grid_id, part.cta, part.warp};
    auto found = open_.find(key);
    if (found != open_.end() &&
        (part.events_before < found->second.next_event || part.table != found->second.latest.table)) {
      finish(found);  // it lost its end, and this is the next replay
    }
    found = open_.try_emplace(key).first;
    open_track& open = found->second;
    open.latest = part;
    if (part.events_before > open.next_event) open.events.push_back({0, gap});
    open.lost += part.events_before - open.next_event;
    open.next_event = part.events_before;
    for (u64 cycle = part.end_cycle; sites.left() > 0; ++open.next_event) {
      cycle += format::unzigzag(cycles.varint());
      open.events.push_back({cycle, sites.varint()});
    }
    if ((part.flags & format::track_part::last) != 0) return finish(found);
    if (open.events.size() < most_held_events) return;
    const u64 next_event = open.next_event;
    finish(found);
    open_[key] = {part, {}, next_event};
  }

  void begin(const format::track_part& part) {
    const grid_facts& grid = grids_[{part.device, part.grid_id}];
    // The GPU's timer is coarse, so a launch's own rate is used only if it rests on enough time.
    const grid_facts& measured = grid.ns > 100'000 ? grid : all_;
    made_.kernel = kernel_of(part.table);
    made_.device = part.device, made_.grid_id = part.grid_id, made_.cta = part.cta, made_.warp = part.warp,
    made_.sm = part.sm;
    made_.cycles = part.track_cycles, made_.summed = part.tracks;
    made_.probe_cycles = part.probe_cycles;
    made_.cycles_per_ns = measured.ns == 0 || measured.cycles == 0
                              ? 1
                              : static_cast<double>(measured.cycles) / static_cast<double>(measured.ns);
    made_.spans.clear();
    made_.totals.assign(made_.kernel->sites.size(), {});
    made_.lost = 0;
    end_ = part.end_ns + offset_in(grid, part);
    launches_ = &grid.launches;
  }

  // On a shared GPU the clocks can be off by more than lies between two replays. If none is missing, their order tells.
  [[nodiscard]] u64 offset_in(const grid_facts& grid, const format::track_part& part) const {
    const u64 offset = offset_near(part.device, part.end_ns);
    if (grid.launches.size() < 2 || grid.launches.size() != grid.witnessed.size()) return offset;
    auto next = std::lower_bound(grid.witnessed.begin(), grid.witnessed.end() - 1, std::pair(part.end_ns, u64{0}));
    if (next != grid.witnessed.begin() &&
        part.end_ns - next[-1].first < next->first - std::min(next->first, part.end_ns))
      --next;
    const auto [end, length] = *next;
    const format::kernel& launch = grid.launches[static_cast<std::size_t>(next - grid.witnessed.begin())];
    const u64 earliest = launch.start + std::min(length, launch.duration);
    return std::min(std::max(end + offset, earliest), launch.start + launch.duration) - end;
  }

  [[nodiscard]] u64 offset_near(u64 device, u64 gpu_ns) const {
    auto nearest = offsets_.lower_bound({device, gpu_ns});
    if (nearest == offsets_.end() || nearest->first.first != device) {
      if (nearest == offsets_.begin() || std::prev(nearest)->first.first != device) return 0;
      --nearest;
    }
    return nearest->second;
  }

  void finish(open_tracks::iterator which) {
    open_track open = std::move(open_.extract(which).mapped());
    if (open.events.empty() && (open.latest.flags & format::track_part::last) == 0) return;
    begin(open.latest);
    // Stretches between gaps are in order, but within one `sched_stores` has put entries late.
    for (auto first = open.events.begin(); first != open.events.end();) {
      const auto last = std::find_if(first, open.events.end(), [](const event& each) { return each.code == gap; });
      const auto earlier = [](const event& a, const event& b) { return a.cycle < b.cycle; };
      if (!std::is_sorted(first, last, earlier)) std::stable_sort(first, last, earlier);
      if (made_.cycles == 0 && first != last) made_.cycles = open.latest.end_cycle - first->cycle;
      first = last == open.events.end() ? last : last + 1;
    }
    pair_up(open.events, open.latest.end_cycle - made_.cycles);
    made_.lost += open.lost;
    hand_over();
  }

  void pair_up(const std::vector<event>& events, u64 start_cycle) {
    entered_.assign(made_.totals.size(), {});
    u64 read = 0, shifted = 0, open = 0;
    for (const event& each : events) {
      if (each.code == gap) {
        made_.lost += std::exchange(open, 0);
        entered_.assign(made_.totals.size(), {});
        continue;
      }
      // Probes that stand together share one reading, and cost as one.
      const u64 cycle = each.cycle - std::min(each.cycle, start_cycle);
      if (const u64 step = cycle - std::min(cycle, std::exchange(read, cycle)); step > 0) {
        shifted += step - (made_.kernel->shifts_time && shifted > 0 ? std::min(step, made_.probe_cycles) : 0);
      }
      const std::size_t site = each.code / 2;
      if (site < entered_.size() && each.code % 2 == 0) {
        entered_[site].push_back(shifted);
        ++open;
      } else if (site >= entered_.size() || entered_[site].empty()) {
        ++made_.lost;
      } else {
        made_.spans.push_back({site, entered_[site].back(), shifted - entered_[site].back()});
        ++made_.totals[site].count;
        made_.totals[site].cycles += made_.spans.back().cycles;
        entered_[site].pop_back();
        --open;
      }
    }
    made_.lost += open;
  }

  // A scope holds one of its own probes, and both of each that lies within it.
  void shift_sums() {
    std::vector<u64> within(made_.totals.size());
    for (std::size_t at = within.size(); at-- > 0;) {
      site_total& total = made_.totals[at];
      total.cycles -= std::min(total.cycles, made_.probe_cycles * (total.count + within[at]));
      if (const auto parent = made_.kernel->sites[at].parent) within[*parent] += within[at] + 2 * total.count;
    }
  }

  // The two clocks agree to about a microsecond, which could put a track just outside its launch.
  void hand_over() {
    made_.start = 0;
    const u64 length = made_.summed > 0 ? 0 : made_.time_at(made_.cycles), middle = end_ - length / 2;
    made_.start = end_ - length;
    const auto after = std::partition_point(launches_->begin(), launches_->end(), [&](const format::kernel& each) {
      return each.start + each.duration < middle;
    });
    made_.launch = after == launches_->end() ? nullptr : &*after;
    if (after != launches_->begin()) {
      const format::kernel& before = after[-1];
      if (made_.launch == nullptr ||
          (middle < after->start && middle - before.start - before.duration < after->start - middle)) {
        made_.launch = &before;
      }
    }
    if (const format::kernel* launch = made_.launch) {
      const u64 start =
          std::clamp(made_.start, launch->start, std::max(launch->start, launch->start + launch->duration - length));
      constexpr u64 far_ns = 100'000;
      if (was_paused_ && launch->graph != 0 && std::max(start, made_.start) - std::min(start, made_.start) > far_ns)
        return;
      made_.start = start;
      if (length > launch->duration)
        made_.cycles_per_ns =
            static_cast<double>(made_.cycles) / static_cast<double>(std::max<u64>(1, launch->duration));
    } else if (was_paused_ && has_any_launch()) {
      return;  // a graph was replayed during the pause
    }
    visit_(made_);
  }

  bool has_any_launch() {
    if (!any_launch_)
      any_launch_ =
          std::any_of(grids_.begin(), grids_.end(), [](const auto& each) { return !each.second.launches.empty(); });
    return *any_launch_;
  }

  static constexpr u64 gap = ~u64{0};

  const input& file_;
  const std::string& wanted_;
  const std::function<void(const track&)>& visit_;
  context in_{file_};
  std::map<u64, std::shared_ptr<const probed_kernel>> kernels_;
  std::map<std::pair<u64, u64>, grid_facts> grids_;  // by device and id
  grid_facts all_;
  std::map<std::pair<u64, u64>, u64> offsets_;  // by device and its timer
  bool was_paused_ = false;
  std::optional<bool> any_launch_;
  open_tracks open_;

  track made_;
  u64 end_ = 0;
  const std::vector<format::kernel>* launches_ = nullptr;
  std::vector<std::vector<u64>> entered_;
};

}  // namespace

void for_each_track(const input& file, const std::string& kernel, const std::function<void(const track&)>& visit) {
  track_reader(file, kernel, visit).run();
}

}  // namespace kernlight::stream
