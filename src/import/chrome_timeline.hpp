// Sorts the events of Chrome's JSON into calls, spans and work, by what the tools we know call them.
#pragma once

#include "import/chrome_event.hpp"
#include "import/trace_collector.hpp"

namespace kernlight::importers {

class chrome_timeline : public trace_collector {
 public:
  explicit chrome_timeline(builder& out) : trace_collector(out), recording_(out) {}

  void take(const chrome_event& event);
  void finish();

 private:
  void take_metadata(const chrome_event& event);
  void take_instant(const chrome_event& event);
  void take_half(const chrome_event& event);
  void take_whole(const chrome_event& event);
  void take_span(const chrome_event& event, source from);
  void take_work(const chrome_event& event, format::operation operation);
  foreign_trace::shape shape_of(const chrome_event& event, const chrome_event::numbers& given,
                                format::operation operation);

  builder& recording_;
  std::map<std::string, std::vector<chrome_event>> begun_;
  u64 timeless_ = 0, whole_ = 0;
  bool is_xlas_ = false, has_command_buffers_ = false;
};

}  // namespace kernlight::importers
