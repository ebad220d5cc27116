#include "viewer/lanes.hpp"

namespace kernlight::viewer {

std::size_t lanes::add_lane(lane made) {
  if (lanes_.size() >= most_lanes) return no_lane;
  lanes_.push_back(std::move(made));
  return lanes_.size() - 1;
}

curve& lanes::add_curve(std::size_t file, std::string name, std::string_view unit, bool holds) {
  curves_.push_back({file, std::move(name), unit, holds, curve(chosen_)});
  return curves_.back().values;
}

std::uint32_t lanes::name_number(const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  return entry->second;
}

bool lanes::is_kept(u64 start, u64 end) const {
  return std::ranges::any_of(kept_, [&](const kept_step& step) { return start <= step.end && end >= step.start; });
}

bool lanes::merge(event& into, const event& next) const {
  if (into.is_kept || next.is_kept || std::max(into.longest, next.longest) >= resolution_ ||
      into.start / resolution_ != next.start / resolution_)
    return false;
  if (next.longest > into.longest)
    into.longest = next.longest, into.name = next.name, into.launch_lane = next.launch_lane,
    into.launch_time = next.launch_time;
  into.start = std::min(into.start, next.start), into.end = std::max(into.end, next.end);
  into.busy += next.busy, into.count += next.count;
  into.facts = nullptr;
  return true;
}

lanes::event* lanes::add(std::size_t lane, event added) {
  if (added.end < window_.start || added.start > window_.end) return nullptr;
  if (lane == no_lane) return ++events_left_out_, nullptr;
  if (held_ >= most_events || held_kept_ >= most_kept_events) thin();
  ++events_;
  added.is_kept = is_kept(added.start, added.end);
  std::vector<event>& events = lanes_[lane].events;
  if (!events.empty() && merge(events.back(), added)) return nullptr;
  ++(added.is_kept ? held_kept_ : held_);
  return &events.emplace_back(std::move(added));
}

void lanes::thin() {
  const auto is_full = [&] { return held_ > most_events * 3 / 4 && resolution_ < u64{1} << 63; };
  while (held_kept_ >= most_kept_events || is_full()) {
    held_kept_ >= most_kept_events ? kept_.pop_back() : void(resolution_ = std::max<u64>(1024, 2 * resolution_));
    held_ = held_kept_ = 0;
    for (lane& each : lanes_) {
      std::vector<event> all = std::exchange(each.events, {});
      std::ranges::stable_sort(all, {}, &event::start);
      for (event& next : all) {
        next.is_kept = next.is_kept && is_kept(next.start, next.end);
        if (!each.events.empty() && merge(each.events.back(), next)) continue;
        ++(next.is_kept ? held_kept_ : held_);
        each.events.push_back(std::move(next));
      }
    }
  }
}

// Those of the kept steps have the room first. The numbers count from 1.
std::map<const event_facts*, std::size_t> lanes::write_facts(text::json_writer& json) const {
  std::map<const event_facts*, std::size_t> numbers;
  std::size_t room = 3U << 19;
  const auto write_one = [&](const event_facts* facts) {
    if (facts == nullptr || room == 0 || !numbers.try_emplace(facts, numbers.size() + 1).second) return;
    json.object([&] {
      for (const auto& [heading, text] : *facts)
        json.member(heading, text), room -= std::min(room, heading.size() + text.size() + 8);
    });
  };
  json.array("facts", [&] {
    for (const bool kept : {true, false}) {
      for (const lane& each : lanes_) {
        for (const event& it : each.events) write_one(it.is_kept == kept ? it.facts.get() : nullptr);
      }
    }
  });
  return numbers;
}

void lanes::write_curves(text::json_writer& json) const {
  for (const named_curve& each : curves_) {
    json.object([&] {
      json.member("file", each.file), json.member("name", each.name);
      json.member("unit", each.unit), json.member("holds", each.holds);
      json.array("points", [&] {
        u64 previous = 0;
        for (const curve::point& it : each.values.points()) {
          json.value(it.start - std::exchange(previous, it.start)), json.value(it.end - it.start);
          json.value(static_cast<float>(it.high)), json.value(static_cast<float>(it.last));
        }
      });
    });
  }
}

void lanes::write(text::json_writer& json) {
  for (lane& each : lanes_) std::ranges::stable_sort(each.events, {}, &event::start);
  std::vector<bool> is_used(names_.size());
  json.member("events", events_);
  json.member("resolution_ns", resolution_);
  json.member("events_left_out", events_left_out_);
  json.array("kept", [&] {
    for (const kept_step& step : chosen_) {
      json.object([&] {
        json.member("index", step.index), json.member("start", step.start), json.member("end", step.end);
        json.member("is_typical", step.is_typical);
        json.member("is_whole", resolution_ == 0 || std::cmp_less(&step - chosen_.data(), kept_.size()));
      });
    }
  });
  const auto facts = write_facts(json);
  json.array("lanes", [&] {
    for (const lane& each : lanes_) {
      json.object([&] {
        json.member("file", each.file), json.member("name", each.name);
        json.member("kind", each.kind), json.member("depth", each.depth);
        // events.js names these numbers. Its last two follow only in a stream.
        json.array("events", [&] {
          u64 previous = 0;
          for (const event& it : each.events) {
            is_used[it.name] = true;
            const auto known = facts.find(it.facts.get());
            for (const u64 number :
                 {it.start - std::exchange(previous, it.start), it.end - it.start, u64{it.name}, u64{it.count},
                  it.count > 1           ? it.busy
                  : known != facts.end() ? known->second
                                         : 0}) {
              json.value(number);
            }
            if (each.kind != "stream") continue;
            json.value(it.launch_lane);
            json.value(it.launch_lane == 0 ? 0 : static_cast<std::int64_t>(it.start - it.launch_time));
          }
        });
      });
    }
  });
  json.array("curves", [&] { write_curves(json); });
  json.array("names", [&] {
    for (std::size_t at = 0; at < names_.size(); ++at) json.value(is_used[at] ? names_[at] : std::string_view());
  });
}

}  // namespace kernlight::viewer
