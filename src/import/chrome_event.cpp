#include "import/chrome_event.hpp"

namespace kernlight::importers {

[[gnu::noinline, gnu::flatten]] void chrome_event::read(json::reader& json) {
  for (std::string* each : {&category, &name, &process, &thread, &id, &label}) each->clear();
  phase = 0, correlation = 0, start = duration = no_time;
  has_path = false;
  torch.clear();
  memory = {};
  collective.clear();
  if (std::exchange(has_shape, false)) shape = {};
  if (xla.is_set) xla = {};
  json.object([&](std::string_view key) { read_member(key, json); });
}

inline void chrome_event::read_member(std::string_view key, json::reader& json) {
  if (phase == 's' || phase == 'f') {
    json.skip();  // a third of all events are these arrows, which say no more than the correlations
  } else if (key == "ph") {
    const std::string_view given = json.scalar();
    phase = given.empty() ? '\0' : given[0];
  } else if (key == "ts" || key == "dur") {
    auto& into = key == "ts" ? start : duration;
    into = json.microseconds_as_ns().value_or(no_time);
  } else if (key == "args") {
    json.object([&](std::string_view inner) { read_argument(inner, json); });
  } else {
    std::string* into = key == "cat"    ? &category
                        : key == "name" ? &name
                        : key == "pid"  ? &process
                        : key == "tid"  ? &thread
                        : key == "id"   ? &id
                                        : nullptr;
    into == nullptr ? json.skip() : void(into->append(json.scalar()));
  }
}

inline void chrome_event::read_argument(std::string_view key, json::reader& json) {
  if (key == "External id" || key == "Ev Idx" || key == "Record function id")
    return json.skip();  // nearly all have them
  u64* number = key == "correlation" || key == "correlation_id"                 ? &correlation
                : key == "device"                                               ? &shape.device
                : key == "stream"                                               ? &shape.stream
                : key == "graph" || key == "graph id" || key == "cuda_graph_id" ? &shape.graph
                : key == "registers per thread"                                 ? &shape.registers
                : key == "shared memory"                                        ? &shape.shared_bytes
                : key == "local memory per thread"                              ? &shape.local_bytes
                : key == "bytes"                                                ? &shape.bytes
                                                                                : nullptr;
  if (number != nullptr) {
    *number = read_count(json);
    has_shape = true;
  } else if (key == "grid" || key == "block") {
    std::array<u64, 3>& sizes = key == "grid" ? shape.grid : shape.block;
    std::size_t at = 0;
    has_shape = true;
    json.array([&] { sizes[std::min<std::size_t>(at++, 2)] = read_count(json); });
  } else if (key == "call_stack" || key == "scope") {
    const bool is_protons = key == "call_stack";
    has_path = json.peek() == '[';
    path.clear();
    json.array([&] { path.size() <= format::max_path_depth ? void(path.emplace_back(json.scalar())) : json.skip(); });
    if (!is_protons || path.size() < 2) return;
    path.pop_back();
    path.erase(path.begin());
  } else if (!torch.read(key, json) && !memory.read(key, json) && !collective.read(key, json) && !xla.read(key, json)) {
    key == "name" ? void(label = json.scalar()) : json.skip();
  }
}

}  // namespace kernlight::importers
