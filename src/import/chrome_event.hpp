// One event of Chrome's JSON, with the arguments that the tools we know give it.
#pragma once

#include "import/torch_collectives.hpp"
#include "import/xla_events.hpp"

namespace kernlight::importers {

struct chrome_event {
  struct numbers {
    u64 device, stream, graph, registers, shared_bytes, local_bytes, bytes;
    std::array<u64, 3> grid, block;
  };
  static constexpr std::int64_t no_time = INT64_MIN;
  static constexpr std::string_view keys = " ph cat name pid tid ts dur args id s bp cname tts tdur ";

  // It replaces the event before. Throws json::reader::fault.
  void read(json::reader& json);

  char phase = 0;
  std::string category, name, process, thread, id, label;
  std::int64_t start = no_time, duration = no_time;
  u64 correlation = 0;
  numbers shape{};
  std::vector<std::string> path;
  bool has_shape = false, has_path = false;
  torch_arguments torch;
  torch_memory memory;
  torch_collective collective;
  xla_arguments xla;

 private:
  void read_member(std::string_view key, json::reader& json);
  void read_argument(std::string_view key, json::reader& json);
};

// 0 for what is negative, or no number.
inline u64 read_count(json::reader& json) {
  return static_cast<u64>(std::max<std::int64_t>(0, json.integer().value_or(0)));
}

}  // namespace kernlight::importers
