// The events of the page's timeline, in bounded memory.
#pragma once

#include <deque>

#include "viewer/curve.hpp"

namespace kernlight::viewer {

// What a selected event shows, under headings. Many events share one.
using event_facts = std::vector<std::pair<std::string_view, std::string>>;

// While there are too many events, `resolution` doubles, and the shorter ones of each such stretch become one block.
// Those of a kept step never do. If they are too many themselves, the last of those steps is given up.
class lanes {
 public:
  static constexpr std::size_t most_events = 100'000, most_kept_events = 80'000, most_lanes = 2048, no_lane = SIZE_MAX;

  struct event {
    u64 start, end;
    u64 busy, longest;              // the sum of the durations in it, and the largest
    std::uint32_t count, name;      // a block has the name of its longest event
    std::uint32_t launch_lane = 0;  // plus one; 0 if its launch is not known
    bool is_kept = false;
    u64 launch_time = 0;
    std::shared_ptr<const event_facts> facts;
  };
  struct lane {
    std::size_t file;
    std::string name;
    std::string_view kind;
    u64 depth = 0;
    std::vector<event> events;
  };
  struct named_curve {
    std::size_t file;
    std::string name;
    std::string_view unit;
    bool holds;  // its value, until the next point
    curve values;
  };

  lanes(time_window window, std::vector<kept_step> kept)
      : window_(std::move(window)), chosen_(kept), kept_(std::move(kept)) {}

  // `no_lane` if there are too many.
  std::size_t add_lane(lane made);
  curve& add_curve(std::size_t file, std::string name, std::string_view unit, bool holds);
  // The event, if it stands by itself so far. It lasts until the next call.
  event* add(std::size_t lane, event added);
  std::uint32_t name_number(const std::string& name);
  [[nodiscard]] const time_window& window() const { return window_; }
  [[nodiscard]] bool is_whole_at(u64 time) const {
    return window_.has(time) && (resolution_ == 0 || is_kept(time, time));
  }

  void write(text::json_writer& json);

 private:
  [[nodiscard]] bool is_kept(u64 start, u64 end) const;
  bool merge(event& into, const event& next) const;
  void thin();
  std::map<const event_facts*, std::size_t> write_facts(text::json_writer& json) const;
  void write_curves(text::json_writer& json) const;

  time_window window_;
  const std::vector<kept_step> chosen_;
  std::vector<kept_step> kept_;
  std::vector<lane> lanes_;
  std::deque<named_curve> curves_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::size_t held_ = 0, held_kept_ = 0;
  u64 resolution_ = 0, events_ = 0, events_left_out_ = 0;
};

}  // namespace kernlight::viewer
