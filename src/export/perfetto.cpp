// Track events, on one sequence. The numbers are the fields of Perfetto's protos/perfetto/trace.
#include <fmt/format.h>

#include <map>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "export/timeline.hpp"
#include "text/escape.hpp"

namespace kernlight::exporters {
namespace {

using message = protozero::pbf_writer;

namespace packet {
constexpr int timestamp = 8, sequence = 10, track_event = 11, interned_data = 12, flags = 13, track_descriptor = 60;
constexpr int state_cleared = 1, needs_state = 2;
}  // namespace packet
namespace descriptor {
constexpr int uuid = 1, name = 2, process = 3, parent = 5, counter = 8;
}
namespace track_event {
constexpr int annotation = 4, type = 9, name_id = 10, track = 11, category = 22, real_value = 44, flow = 47,
              last_flow = 48;
constexpr int begin = 1, end = 2, instant = 3, counter = 4;
}  // namespace track_event

void annotate(message&& out, std::string_view name, const format::value& given) {
  constexpr int boolean = 2, large = 3, integer = 4, real = 5, string = 6, own_name = 10, member = 11, item = 12;
  if (!name.empty()) out.add_string(own_name, text::for_terminal(name));
  if (const auto* held = std::get_if<bool>(&given.held())) out.add_bool(boolean, *held);
  if (const auto* held = std::get_if<std::uint64_t>(&given.held())) out.add_uint64(large, *held);
  if (const auto* held = std::get_if<std::int64_t>(&given.held())) out.add_int64(integer, *held);
  if (const auto* held = std::get_if<double>(&given.held())) out.add_double(real, *held);
  if (given.is<std::string>()) out.add_string(string, text::for_terminal(given.text()));
  for (const auto& [key, inner] : given.members()) annotate({out, member}, key, inner);
  for (const format::value& inner : given.items()) annotate({out, item}, "", inner);
}

class perfetto_writer final : public timeline_writer {
 public:
  explicit perfetto_writer(std::FILE* out) : out_(out) {
    write([](message& whole) { whole.add_uint32(packet::flags, packet::state_cleared); });
  }

  void name_process(u64 pid, std::string_view name) override {
    processes_[pid] = describe([&](message& track) {
      message process(track, descriptor::process);
      process.add_int32(1, static_cast<std::int32_t>(pid == 0 ? first_made_up_id - 1 : pid));  // 0 is the idle task
      process.add_string(6, text::for_terminal(name));
    });
  }

  void name_thread(u64 pid, u64 tid, std::string_view name) override {
    thread& known = threads_[{pid, tid}];
    known.name =
        tid < first_made_up_id && pid < first_made_up_id ? fmt::format("{} {}", name, tid % operators_offset) : name;
  }

  void add(const timeline_event& event) override {
    if (event.is == timeline_event::form::counter) return add_counter(event);
    if (event.category == "warp") end_spans_until(~u64{0});
    if (event.category == "probe") end_spans_until(event.time);
    const u64 track = track_for(event);
    const bool is_instant = event.duration == 0 && event.category != "probe";
    const auto [name, is_new] = names_.try_emplace(std::string(event.name), names_.size() + 1);
    write([&, &name = name, is_new = is_new](message& whole) {
      if (is_new) {
        message interned(whole, packet::interned_data);
        message entry(interned, 2);
        entry.add_uint64(1, name->second);
        entry.add_string(2, text::for_terminal(name->first));
      }
      message body = start_event(whole, event.time, is_instant ? track_event::instant : track_event::begin, track);
      body.add_uint64(track_event::name_id, name->second);
      body.add_string(track_event::category, std::string(event.category));
      for (const auto& [key, given] : event.arguments) annotate({body, track_event::annotation}, key, given);
      if (event.flow_out != 0) body.add_fixed64(track_event::flow, event.flow_out);
      // A graph's flow goes on through all its kernels.
      const bool goes_on = std::any_of(event.arguments.begin(), event.arguments.end(),
                                       [](const auto& each) { return each.first == "graph"; });
      if (event.flow_in != 0) body.add_fixed64(goes_on ? track_event::flow : track_event::last_flow, event.flow_in);
    });
    if (is_instant) return;
    if (event.pid >= first_made_up_id) return open_spans_.emplace_back(track, event.time + event.duration), void();
    end_span(track, event.time + event.duration);
  }

  // Spans of a warp touch, so the end of one must be written before the start of the next.
  void end_spans_until(u64 time) {
    for (; !open_spans_.empty() && open_spans_.back().second <= time; open_spans_.pop_back())
      end_span(open_spans_.back().first, open_spans_.back().second);
  }

 private:
  struct lane {
    u64 track = 0, busy_until = 0;
  };
  struct thread {
    std::string name;
    u64 nested = 0;
    std::vector<lane> lanes;  // for what may overlap without nesting
  };

  void write(const auto& fill) {
    bytes_.clear();
    {
      message trace(bytes_);
      message whole(trace, 1);
      whole.add_uint32(packet::sequence, 1);
      fill(whole);
    }
    fmt::print(out_, "{}", bytes_);
  }

  u64 describe(const auto& fill) {
    write([&](message& whole) {
      message track(whole, packet::track_descriptor);
      track.add_uint64(descriptor::uuid, ++last_track_);
      fill(track);
    });
    return last_track_;
  }

  u64 new_track(u64 pid, const std::string& name, bool is_counter = false) {
    return describe([&](message& track) {
      track.add_string(descriptor::name, text::for_terminal(name));
      if (processes_.contains(pid)) track.add_uint64(descriptor::parent, processes_[pid]);
      if (is_counter) track.add_message(descriptor::counter, "", 0);
    });
  }

  u64 track_for(const timeline_event& event) {
    constexpr std::size_t most_lanes = 256;
    thread& known = threads_[{event.pid, event.tid}];
    if (event.is != timeline_event::form::floating_span &&
        (event.tid < first_made_up_id || event.pid >= first_made_up_id)) {
      if (known.nested == 0) known.nested = new_track(event.pid, known.name);
      return known.nested;
    }
    auto free = std::find_if(known.lanes.begin(), known.lanes.end(),
                             [&](const lane& each) { return each.busy_until <= event.time; });
    if (free == known.lanes.end() && known.lanes.size() == most_lanes) --free;
    if (free == known.lanes.end()) free = known.lanes.insert(free, {new_track(event.pid, known.name)});
    free->busy_until = event.time + event.duration;
    return free->track;
  }

  static message start_event(message& whole, u64 time, int type, u64 track) {
    whole.add_uint64(packet::timestamp, time);
    whole.add_uint32(packet::flags, packet::needs_state);
    message body(whole, packet::track_event);
    body.add_enum(track_event::type, type);
    body.add_uint64(track_event::track, track);
    return body;
  }

  void end_span(u64 track, u64 time) {
    write([&](message& whole) { start_event(whole, time, track_event::end, track); });
  }

  void add_counter(const timeline_event& event) {
    const auto& [metric, given] = event.arguments.front();
    const std::string name = fmt::format("{} of {}", metric, event.name);
    u64& track = counters_[{event.pid, name}];
    if (track == 0) track = new_track(event.pid, name, true);
    write([&, &given = given](message& whole) {
      start_event(whole, event.time, track_event::counter, track)
          .add_double(track_event::real_value, given.number().value_or(0));
    });
  }

  std::FILE* out_;
  std::string bytes_;
  u64 last_track_ = 0;
  std::map<u64, u64> processes_;
  std::map<std::pair<u64, u64>, thread> threads_;
  std::map<std::pair<u64, std::string>, u64> counters_;
  std::unordered_map<std::string, u64> names_;
  std::vector<std::pair<u64, u64>> open_spans_;  // a track and an end
};

}  // namespace

void to_perfetto(job& given) {
  perfetto_writer events(given.out);
  write_timeline(given, events);
  events.end_spans_until(~u64{0});
  constexpr u64 no_process = ~u64{0};
  events.name_thread(no_process, first_made_up_id, "kernlight's notices");
  for (const text::notice& each : given.notices) {
    const std::string name = fmt::format("{}: {}", each.kind, each.with_file());
    events.add({timeline_event::form::instant, "notice", name, no_process, first_made_up_id, 0});
  }
}

}  // namespace kernlight::exporters
