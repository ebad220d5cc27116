// What the recorder has written, by the reader alone. That spares its tests a build of the whole analysis.
#pragma once

#include <bit>

#include "format/metrics.hpp"
#include "format/reader.hpp"
#include "in_folder.hpp"

namespace kernlight::test {

struct recorded {
  using u64 = format::u64;
  struct scope_sums {
    u64 count = 0, unfinished = 0, kernels = 0, gpu_ns = 0;
    format::metric_map metrics;
  };

  explicit recorded(const std::filesystem::path& path) {
    std::map<u64, std::string> texts, paths;
    std::int64_t unanswered = 0;
    bool has_gap = false;
    format::reader file{format::location(path)};
    file.read(format::visitors{
        [&](const format::process& it) { flags = it.flags, modes = it.modes; },
        [&](const format::name& it) {
          texts[it.id] = it.text;
          paths[it.id] = (it.parent == 0 ? "" : paths[it.parent] + "/") + texts[it.id];
        },
        [&](const format::scope& it) {
          ++scopes[paths[it.path]].count;
          scopes[paths[it.path]].unfinished += (it.flags & format::scope::unfinished) != 0 ? 1 : 0;
        },
        [&](const format::metric& it) {
          format::metric_value& held = scopes[paths[it.path]].metrics[texts[it.name]];
          if (it.type == format::value_type::text) held = it.value != 0 ? texts[it.value] : std::string(it.text);
          if (it.type == format::value_type::real) held = std::bit_cast<double>(it.value);
          if (it.type == format::value_type::integer)
            std::get<std::int64_t>(held) += static_cast<std::int64_t>(it.value);
        },
        [&](const format::launch& it) { unanswered += it.operation == format::operation::kernel ? it.change() : 0; },
        [&](const format::kernel& it) {
          ++kernels[texts[it.name]], ++scopes[paths[it.path]].kernels;
          scopes[paths[it.path]].gpu_ns += it.duration;
          unanswered -= it.launch_name != 0 ? 1 : 0;
        },
        [&](const format::stall& it) { samples += it.count; }, [&](const format::loss& /*unused*/) { has_gap = true; },
        [&](const format::note& it) { has_gap = has_gap || (it.flags & format::note::gap) != 0; }});
    is_complete = file.faults().empty() && !has_gap && unanswered == 0;
  }

  std::map<std::string, scope_sums> scopes;  // by a path such as "outer/inner"
  std::map<std::string, u64> kernels;
  std::string modes;
  u64 flags = 0, samples = 0;
  bool is_complete = false;
};

}  // namespace kernlight::test
