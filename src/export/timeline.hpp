// Recordings as events on tracks, which is what Chrome's and Perfetto's formats both hold.
#pragma once

#include "export/exporters.hpp"

namespace kernlight::exporters {

using format::u64;

struct timeline_event {
  enum class form : std::uint8_t { span, floating_span, instant, counter };

  form is;
  std::string_view category, name;
  u64 pid, tid, time, duration = 0;
  format::value::map arguments;
  u64 flow_out = 0, flow_in = 0;
};

// Each SM is a process, and each stream and each unit of warps is a thread with an id from here on.
inline constexpr u64 first_made_up_id = 1U << 23;
// Scopes may cross operators, so a thread's operators are a thread whose id is this much higher. Linux gives none so
// high.
inline constexpr u64 operators_offset = 1U << 22;

class timeline_writer {
 public:
  virtual ~timeline_writer() = default;
  virtual void name_process(u64 pid, std::string_view name) = 0;
  virtual void name_thread(u64 pid, u64 tid, std::string_view name) = 0;
  // The spans of one unit of warps come in the order of their starts, the outer first.
  virtual void add(const timeline_event& event) = 0;
};

// Its times count from the `origin` of the ranks.
void write_timeline(job& given, timeline_writer& out);

}  // namespace kernlight::exporters
