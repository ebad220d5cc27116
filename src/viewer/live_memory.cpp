// What was live on a device at each of some moments. Those are the high points of its level.
#include "topics/memory/reader.hpp"
#include "viewer/curve.hpp"
#include "viewer/drawings.hpp"

namespace kernlight::viewer {
namespace {

class memory_history {
 public:
  memory_history(const topics::device_memory& device, const course& its, std::span<const kept_step> kept)
      : device_(device), its_(its), in_(its.input) {
    curve level(kept);
    u64 own = 0;
    stream::context(its.input).read([&](const format::allocation& row) {
      using enum format::memory_action;
      if (row.device != device.device) return;
      if (row.action == open) own = 0;
      if (!counts(row.from) || (row.action > release && row.action != hold)) return;
      own = row.action == release ? own - std::min(own, row.bytes) : own + row.bytes;
      if (row.action != hold)
        level.add(its.shifted(row.time), its.shifted(row.time),
                  static_cast<double>(device.has_allocator ? row.allocated : own));
    });
    is_thinned_ = level.is_thinned();
    for (const curve::point& each : level.points()) {
      if (!times_.empty() && each.high_at <= times_.back()) continue;
      times_.push_back(each.high_at), levels_.push_back(static_cast<u64>(std::min(each.high, 0x1p63)));
    }
  }

  void write(text::json_writer& json) {
    topics::origin_places places(in_);
    topics::follow_blocks(its_.plan, in_, device_.device, [&](const topics::block_life& life) { add(life, places); });
    json.member("device", device_.device), json.member("file", device_.file), json.member("is_thinned", is_thinned_);
    json.list("times", times_), json.list("levels", levels_);
    fold_small_holders();
    json.array("holders", [&] {
      for (const auto& each : changes_) {
        json.object([&] {
          json.member("kind", words_for(each.first.first)), json.member("place", each.first.second);
          // Pairs of a moment's number and the change in bytes.
          json.array("changes", [&] {
            for (std::size_t at = 0; at < times_.size(); ++at) {
              if (each.second[at] != 0) json.value(at), json.value(each.second[at]);
            }
          });
        });
      }
    });
  }

 private:
  using changes = std::vector<std::int64_t>;
  static constexpr std::size_t most_followed = 1024, most_written = 48;

  [[nodiscard]] bool counts(format::allocator from) const {
    return device_.has_allocator ? from == format::allocator::tensor
                                 : from >= format::allocator::device && from <= format::allocator::mapped;
  }

  changes& changes_of(topics::memory_kind kind, std::string place) {
    return changes_.try_emplace({kind, std::move(place)}, times_.size() + 1).first->second;
  }

  void add(const topics::block_life& life, topics::origin_places& places) {
    const auto moment = [&](u64 time) {
      return time == ~u64{0}
                 ? times_.size()
                 : static_cast<std::size_t>(std::ranges::lower_bound(times_, its_.shifted(time)) - times_.begin());
    };
    const std::size_t first = moment(life.start), last = moment(life.end);
    if (first >= last || !counts(life.origin.from)) return;
    changes*& its = known_[{life.kind, life.origin}];
    if (its == nullptr)
      its = &changes_of(life.kind, changes_.size() < most_followed ? places(life.origin).label() : "");
    (*its)[first] += static_cast<std::int64_t>(life.bytes), (*its)[last] -= static_cast<std::int64_t>(life.bytes);
  }

  void fold_small_holders() {
    std::vector<std::pair<std::int64_t, decltype(changes_)::key_type>> ranked;
    for (const auto& [key, its] : changes_) {
      std::int64_t level = 0, most = 0;
      for (const std::int64_t change : its) most = std::max(most, level += change);
      if (!key.second.empty()) ranked.emplace_back(most, key);
    }
    std::ranges::sort(ranked, std::greater());
    for (std::size_t at = most_written; at < ranked.size(); ++at) {
      const auto small = changes_.extract(ranked[at].second);
      changes& rest = changes_of(small.key().first, "");
      std::ranges::transform(rest, small.mapped(), rest.begin(), std::plus());
    }
  }

  const topics::device_memory& device_;
  const course& its_;
  stream::context in_;
  bool is_thinned_ = false;
  std::vector<u64> times_, levels_;
  std::map<std::pair<topics::memory_kind, std::string>, changes> changes_;
  std::map<std::pair<topics::memory_kind, topics::block_origin>, changes*> known_;
};

}  // namespace

void write_live_memory(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses,
                       const std::vector<kept_step>& kept) {
  constexpr std::size_t most_devices = 4;
  std::vector<const topics::device_memory*> devices;
  for (const topics::device_memory& each : all.of<topics::memory>().devices) devices.push_back(&each);
  std::ranges::stable_sort(devices, std::greater(),
                           [](const auto* it) { return std::pair(!it->failures.empty(), it->peak_allocated); });
  topics::keep_first(devices, most_devices);
  for (const topics::device_memory* each : devices) {
    const auto known = std::ranges::find(courses, each->file, &course::file);
    const auto other = known == courses.end() ? std::optional<course>(std::in_place, all, each->file) : std::nullopt;
    json.object([&] {
      json.member("label", topics::memory::label(all, *each));
      memory_history(*each, other ? *other : *known, kept).write(json);
    });
  }
}

}  // namespace kernlight::viewer
