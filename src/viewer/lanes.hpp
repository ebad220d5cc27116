// The page's timeline, in bounded memory.
#pragma once

#include "text/json.hpp"
#include "topics/summary.hpp"

namespace kernlight::viewer {

using format::u64;

// Nanoseconds since the start of the earliest recording.
struct time_window : stream::time_range {
  std::string given;
};

// While there are too many events, `resolution` doubles, and the shorter ones of each such stretch become one block.
class lanes {
 public:
  static constexpr std::size_t most_events = 120'000, most_files = 16, most_lanes = 2048;

  lanes(const topics::summary& from, time_window window);
  void write(text::json_writer& json) const;

 private:
  struct event {
    u64 start, end;
    u64 busy, longest;          // the sum of the durations in it, and the largest
    std::uint32_t count, name;  // a block has the name of its longest event
    std::uint32_t launch_lane;  // plus one; 0 if its launch is not known
    u64 launch_time;
  };
  struct lane {
    std::string group, name;
    std::string_view kind;
    u64 depth = 0;
    std::vector<event> events;
  };
  class file_reader;

  void add(std::size_t lane, const event& added);
  bool merge(event& into, const event& next) const;
  void thin();
  std::uint32_t name_number(const std::string& name);

  time_window window_;
  std::vector<lane> lanes_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::size_t held_ = 0, files_left_out_ = 0;
  u64 resolution_ = 0, events_ = 0, events_left_out_ = 0;
};

}  // namespace kernlight::viewer
