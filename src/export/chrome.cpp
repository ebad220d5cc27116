#include <map>

#include "export/timeline.hpp"
#include "format/value_text.hpp"
#include "stream/stream_time.hpp"

namespace kernlight::exporters {
namespace {

class chrome_writer final : public timeline_writer {
 public:
  explicit chrome_writer(text::json_writer& json) : json_(json) {}

  void name_process(u64 pid, std::string_view name) override { metadata("process_name", pid, 0, name); }
  void name_thread(u64 pid, u64 tid, std::string_view name) override {
    metadata("thread_name", pid, tid, name);
    if (tid >= first_made_up_id && pid < first_made_up_id) streams_[{pid, tid}] = {std::string(name), {{tid}}};
  }

  void add(const timeline_event& event) override {
    const auto found = streams_.find({event.pid, event.tid});
    const u64 tid = found == streams_.end() ? event.tid : lane_for(event, found->second);
    if (tid == event.tid) return write_all_of(event);
    timeline_event moved = event;
    moved.tid = tid;
    write_all_of(moved);
  }

 private:
  struct lane {
    u64 tid;
    stream::claimed_time taken;
  };
  struct stream_lanes {
    std::string name;
    std::vector<lane> lanes;
  };

  // The spans of a thread must nest, so work that may overlap on a stream goes to further threads.
  u64 lane_for(const timeline_event& event, stream_lanes& its) {
    constexpr std::size_t most_lanes = 1024;
    auto free = std::find_if(its.lanes.begin(), its.lanes.end(),
                             [&](const lane& each) { return each.taken.is_known_free(event.time, event.duration); });
    if (free == its.lanes.end() && its.lanes.size() == most_lanes) --free;
    if (free == its.lanes.end()) {
      free = its.lanes.insert(free, {++last_lane_});
      metadata("thread_name", event.pid, free->tid, fmt::format("{}, track {}", its.name, its.lanes.size()));
    }
    free->taken.claim(event.time, event.duration);
    return free->tid;
  }

  void write_all_of(const timeline_event& event) {
    using enum timeline_event::form;
    const std::string id = event.is == floating_span ? fmt::format("{}.{}", event.pid, ++floating_spans_) : "";
    write(event.is == span            ? "X"
          : event.is == floating_span ? "b"
          : event.is == instant       ? "i"
                                      : "C",
          event, [&] {
            if (event.is == span) json_.microseconds("dur", event.duration);
            if (event.is == floating_span) json_.member("id", id);
            if (event.is == instant) json_.member("s", event.category == "mark" ? "t" : "p");
            json_.object("args", [&] {
              for (const auto& [name, given] : event.arguments) {
                const double* real = std::get_if<double>(&given.held());
                real != nullptr ? json_.member(name, *real) : format::write_json(json_.key(name), given);
              }
            });
          });
    if (event.is == floating_span) {
      write("e", {event.is, event.category, event.name, event.pid, event.tid, event.time + event.duration},
            [&] { json_.member("id", id); });
    }
    if (event.flow_in + event.flow_out == 0) return;
    write(event.flow_in == 0 ? "s" : "f", {span, "flow", "launch", event.pid, event.tid, event.time}, [&] {
      json_.member("id", event.flow_in + event.flow_out);
      if (event.flow_in != 0) json_.member("bp", "e");
    });
  }

  void write(std::string_view phase, const timeline_event& event, const auto& rest) {
    json_.object([&] {
      json_.member("ph", phase);
      json_.member("cat", event.category);
      json_.member("name", event.name);
      json_.member("pid", event.pid);
      json_.member("tid", event.tid);
      json_.microseconds("ts", event.time);
      rest();
    });
  }

  void metadata(std::string_view kind, u64 pid, u64 tid, std::string_view name) {
    write("M", {timeline_event::form::instant, "__metadata", kind, pid, tid, 0},
          [&] { json_.object("args", [&] { json_.member("name", name); }); });
  }

  text::json_writer& json_;
  u64 floating_spans_ = 0, last_lane_ = 2 * first_made_up_id;
  std::map<std::pair<u64, u64>, stream_lanes> streams_;
};

}  // namespace

void to_chrome(job& given) {
  text::json_writer json(given.out);
  chrome_writer events(json);
  json.object([&] {
    json.member("displayTimeUnit", "ns");
    json.array("traceEvents", [&] { write_timeline(given, events); });
    json.member("baseTimeNanoseconds", given.all.of<topics::ranks>().origin);
    json.array("warnings", [&] {
      for (const text::notice& each : given.notices) {
        if (each.kind == text::notice::warning) json.value(each.with_file());
      }
    });
    write_notices(json, given.notices);
  });
}

}  // namespace kernlight::exporters
