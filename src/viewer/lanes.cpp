#include "viewer/lanes.hpp"

#include <numeric>

namespace kernlight::viewer {

class lanes::file_reader {
 public:
  file_reader(lanes& out, stream::context& in, std::string process, u64 offset)
      : out_(out), in_(in), process_(std::move(process)), offset_(offset) {}

  void operator()(const format::scope& scope) {
    if (in_.names[scope.path].role == format::name_role::operation) return;
    add(host_lane("scope", scope.thread, in_.names[scope.path].depth), scope.start, scope.duration,
        name(scope.path, false));
  }
  void operator()(const format::compilation& made) {
    add(host_lane("compilation", made.thread, 0), made.time - made.duration, made.duration, name(made.name, false));
  }
  void operator()(const format::launch& launch) {
    launches_[launch.id % launches_.size()] = {launch.id, launch.time,
                                               host_lane("launch", launch.thread, format::max_path_depth + 1)};
  }
  void operator()(const format::kernel& kernel) { add_work(kernel, name(kernel.name, true)); }
  void operator()(const format::transfer& transfer) {
    add_work(transfer, out_.name_number(stream::transfer_name(transfer)));
  }

 private:
  static constexpr std::size_t no_lane = SIZE_MAX;

  struct recent_launch {
    u64 id = 0, time = 0;
    std::size_t lane = no_lane;
  };

  std::size_t lane_for(const std::array<u64, 3>& key, const auto& make) {
    if (const auto known = lanes_.find(key); known != lanes_.end()) return known->second;
    if (out_.lanes_.size() >= most_lanes) return no_lane;
    out_.lanes_.push_back(make());
    return lanes_[key] = out_.lanes_.size() - 1;
  }

  std::size_t host_lane(std::string_view kind, u64 thread, u64 depth) {
    return lane_for({0, thread, depth}, [&] {
      return lane{process_, fmt::format("{} {}", in_.thread_names[thread], thread), kind, depth};
    });
  }

  std::uint32_t name(u64 id, bool is_symbol) {
    if (id >= format::max_names) id = format::max_names - 1;
    if (id >= numbers_.size()) numbers_.resize(id + 1);
    if (numbers_[id] == 0) numbers_[id] = 1 + out_.name_number(is_symbol ? in_.symbol_of(id).name : in_.names[id].text);
    return numbers_[id] - 1;
  }

  [[nodiscard]] u64 shifted(u64 time) const {
    return static_cast<u64>(std::max<std::int64_t>(0, static_cast<std::int64_t>(time + offset_)));
  }

  void add(std::size_t lane, u64 start, u64 duration, std::uint32_t name, const recent_launch* launch = nullptr) {
    if (lane == no_lane) return void(++out_.events_left_out_);
    out_.add(lane, {shifted(start), shifted(start) + duration, duration, duration, 1, name,
                    launch == nullptr ? 0 : static_cast<std::uint32_t>(launch->lane + 1),
                    launch == nullptr ? 0 : shifted(launch->time)});
  }

  void add_work(const format::gpu_work& work, std::uint32_t name) {
    const std::size_t its_lane = lane_for({1, work.device, work.stream}, [&] {
      return lane{process_, fmt::format("GPU {} stream {}", work.device, work.stream), "stream"};
    });
    const recent_launch& launch = launches_[work.launch % launches_.size()];
    add(its_lane, work.start, work.duration, name, work.launch != 0 && launch.id == work.launch ? &launch : nullptr);
  }

  lanes& out_;
  stream::context& in_;
  std::string process_;
  u64 offset_;
  std::vector<std::uint32_t> numbers_;
  std::map<std::array<u64, 3>, std::size_t> lanes_;
  std::vector<recent_launch> launches_ = std::vector<recent_launch>(1U << 18);
};

lanes::lanes(const topics::summary& from, time_window window) : window_(std::move(window)) {
  const std::vector<stream::input>& files = from.inputs;
  const auto& ranks = from.of<topics::ranks>();
  // Stragglers are what one opens a cluster's timeline for.
  std::vector<std::size_t> chosen(files.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  std::vector<bool> straggles(files.size());
  for (const topics::rank_row& row : ranks.rows) straggles[row.file] = !row.straggles.empty();
  std::stable_partition(chosen.begin(), chosen.end(), [&](std::size_t at) { return straggles[at]; });
  files_left_out_ = chosen.size() - std::min(chosen.size(), most_files);
  chosen.resize(chosen.size() - files_left_out_);
  for (const std::size_t at : chosen) {
    if (!files[at].fault.empty()) continue;
    stream::context in(files[at]);
    in.read(file_reader(*this, in, from.files[at].label(), ranks.offsets[at]));
  }
  for (lane& each : lanes_)
    std::stable_sort(each.events.begin(), each.events.end(),
                     [](const event& a, const event& b) { return a.start < b.start; });
}

std::uint32_t lanes::name_number(const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  return entry->second;
}

bool lanes::merge(event& into, const event& next) const {
  if (std::max(into.longest, next.longest) >= resolution_ || into.start / resolution_ != next.start / resolution_)
    return false;
  const event& longer = next.longest > into.longest ? next : into;
  into = {std::min(into.start, next.start),
          std::max(into.end, next.end),
          into.busy + next.busy,
          longer.longest,
          into.count + next.count,
          longer.name,
          longer.launch_lane,
          longer.launch_time};
  return true;
}

void lanes::add(std::size_t lane, const event& added) {
  if (added.end < window_.start || added.start > window_.end) return;
  ++events_;
  std::vector<event>& events = lanes_[lane].events;
  if (!events.empty() && merge(events.back(), added)) return;
  events.push_back(added);
  if (++held_ > most_events) thin();
}

void lanes::thin() {
  while (held_ > most_events * 3 / 4 && resolution_ < u64{1} << 63) {
    resolution_ = std::max<u64>(1024, 2 * resolution_);
    held_ = 0;
    for (lane& each : lanes_) {
      std::vector<event> all = std::exchange(each.events, {});
      std::stable_sort(all.begin(), all.end(), [](const event& a, const event& b) { return a.start < b.start; });
      for (const event& next : all) {
        if (each.events.empty() || !merge(each.events.back(), next)) each.events.push_back(next);
      }
      held_ += each.events.size();
    }
  }
}

void lanes::write(text::json_writer& json) const {
  std::vector<bool> is_used(names_.size());
  json.member("events", events_);
  json.member("resolution_ns", resolution_);
  json.member("files_left_out", files_left_out_);
  json.member("events_left_out", events_left_out_);
  json.array("lanes", [&] {
    for (const lane& each : lanes_) {
      json.object([&] {
        json.member("group", each.group);
        json.member("name", each.name);
        json.member("kind", each.kind);
        json.member("depth", each.depth);
        // Seven numbers each; timeline.js names them.
        json.array("events", [&] {
          u64 previous = 0;
          for (const event& it : each.events) {
            is_used[it.name] = true;
            for (const u64 number : {it.start - std::exchange(previous, it.start), it.end - it.start, it.busy,
                                     u64{it.count}, u64{it.name}, u64{it.launch_lane}}) {
              json.value(number);
            }
            json.value(it.launch_lane == 0 ? 0 : static_cast<std::int64_t>(it.start - it.launch_time));
          }
        });
      });
    }
  });
  json.array("names", [&] {
    for (std::size_t at = 0; at < names_.size(); ++at) json.value(is_used[at] ? names_[at] : std::string_view());
  });
}

}  // namespace kernlight::viewer
