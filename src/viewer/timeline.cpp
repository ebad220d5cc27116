// Puts each record of a file into its lane.
#include "format/hash.hpp"
#include "format/value_text.hpp"
#include "text/figures.hpp"
#include "topics/operators/tensors.hpp"
#include "viewer/drawings.hpp"
#include "viewer/lanes.hpp"

namespace kernlight::viewer {
namespace {

class lane_filler {
 public:
  lane_filler(lanes& out, stream::context& in, const course& its) : out_(out), in_(in), its_(its) {}

  void operator()(const format::scope& scope) {
    const stream::file_names::entry& its = in_.names[scope.path];
    if (its.role == format::name_role::operation) return;
    const bool is_mark = (scope.flags & format::scope::instant) != 0;
    add(host_lane(is_mark ? "mark" : "scope", scope.thread, is_mark ? 0 : its.depth), scope.start, scope.duration,
        name(scope.path));
  }
  void operator()(const format::compilation& made) {
    add(host_lane("compilation", made.thread, 0), made.time - made.duration, made.duration, name(made.name));
  }
  void operator()(const format::operator_call& call) {
    if (call.site >= placed_.size()) placed_.resize(std::min<u64>(call.site, format::max_names) + 1);
    placed_site& its = placed_[std::min<u64>(call.site, placed_.size() - 1)];
    if (its.thread != call.thread) its = place(in_.sites[call.site], call.thread);
    describe(add(its.lane, call.start, call.duration, its.name), {0, call.site, call.inputs},
             [&](event_facts& facts) { add_site(facts, call.site, call.inputs, false); });
  }
  void operator()(const format::host_wait& wait) {
    const bool is_collection = wait.cause == format::wait_cause::garbage_collection;
    describe(add(host_lane(is_collection ? "collection" : "wait", wait.thread, 0), wait.start, wait.duration,
                 name(wait.name)),
             {1, wait.site}, [&](event_facts& facts) { add_site(facts, wait.site, 0, true); });
  }
  void operator()(const format::launch& launch) {
    if (std::exchange(launcher_, launch.thread) != launch.thread) launch_lane_ = host_lane("launch", launch.thread, 0);
    launches_[launch.id % launches_.size()] = {launch.id, launch.time, launch_lane_};
  }
  void operator()(const format::kernel& it) {
    lanes::event* made = add_work(it, name(it.name, true));
    if (made == nullptr) return;
    const stream::call_pointer& call = in_.calls[it.call];
    const u64 shared = it.static_shared_bytes + it.dynamic_shared_bytes;
    const fact_key key = {2,
                          it.site,
                          it.inputs,
                          it.path,
                          it.grid_x,
                          it.grid_y,
                          it.grid_z,
                          it.block_x,
                          it.block_y,
                          it.block_z,
                          it.registers,
                          shared,
                          call ? format::hash(call->encoded_arguments) : 0};
    describe(made, key, [&](event_facts& facts) {
      if (it.grid_x != 0) {
        facts = {{"grid", fmt::format("{}, {}, {}", it.grid_x, it.grid_y, it.grid_z)},
                 {"block", fmt::format("{}, {}, {}", it.block_x, it.block_y, it.block_z)},
                 {"registers", std::to_string(it.registers)},
                 {"shared memory", text::bytes(shared)}};
      }
      add_site(facts, it.site, it.inputs, true);
      if (call) add_fact(facts, "arguments", describe_members(call->arguments()));
      add_fact(facts, "scope", in_.names.joined(it.path));
    });
  }
  void operator()(const format::transfer& it) {
    describe(add_work(it, out_.name_number(stream::transfer_name(it))), {3, it.site, it.path, it.bytes},
             [&](event_facts& facts) {
               add_fact(facts, "size", text::bytes(it.bytes)), add_site(facts, it.site, 0, true);
               add_fact(facts, "scope", in_.names.joined(it.path));
             });
  }
  void operator()(const format::collective& it) {
    if (it.start == 0) return;
    const std::size_t lane =
        lane_for("collective", it.group, 0, 0, [&] { return "group " + in_.names[it.group].text; });
    describe(add(lane, it.start, it.duration, name(it.name)), {4, it.site, it.bytes, it.dtype, it.ranks},
             [&](event_facts& facts) {
               add_fact(facts, "size", text::bytes(it.bytes)), add_fact(facts, "dtype", in_.names[it.dtype].text);
               add_fact(facts, "ranks", it.ranks != 0 ? std::to_string(it.ranks) : ""),
                   add_site(facts, it.site, 0, true);
             });
  }
  void operator()(const format::allocation& it) {
    if (it.from == format::allocator::tensor && it.action <= format::memory_action::release)
      plot(it.device, "tensors", "bytes", it.time, 0, static_cast<double>(it.allocated));
  }
  void operator()(const format::counter_sample& it) {
    using enum format::counter;
    if (it.duration == 0) return;
    const auto offers = [&](format::counter which) { return (it.offered >> static_cast<unsigned>(which) & 1) != 0; };
    if (offers(dram_read)) {
      plot(it.device, "DRAM", "GB/s", it.start, it.duration,
           stats::ratio(it.values[dram_read] + it.values[dram_write], it.duration));
    }
    for (const auto& [which, words] : {std::pair(tensor, "tensor cores"), std::pair(busy_sms, "busy SMs")}) {
      if (offers(which))
        plot(it.device, words, "share", it.start, it.duration,
             static_cast<double>(it.values[which]) / format::counter_sample::whole);
    }
  }
  void operator()(const format::device_reading& it) {
    if (it.clock_khz != 0) plot(it.device, "clock", "MHz", it.time, 0, stats::ratio(it.clock_khz, 1000));
    if (it.power_mw != 0) plot(it.device, "power", "W", it.time, 0, stats::ratio(it.power_mw, 1000));
  }

  void add_steps() {
    for (const topics::listed_step& step : its_.steps) {
      if (step.start == 0) continue;
      const std::size_t lane = lane_for("step", 0, 0, 0, [] { return ""; });
      if (lanes::event* made =
              add(lane, step.start, step.spent.total(), out_.name_number(step.is_steady ? "step" : "warm-up step")))
        made->facts = std::make_shared<const event_facts>(event_facts{{"step", std::to_string(step.index)}});
    }
    if (!its_.plan.has_gpu_work) return;
    std::map<const topics::host_place*, std::pair<std::uint32_t, std::shared_ptr<const event_facts>>> causes;
    topics::list_gaps(its_.input, its_.plan, [&](u64 start, u64 end, const topics::host_place& cause) {
      auto& [words, facts] = causes[&cause];
      if (!facts) {
        event_facts made;
        add_fact(made, "within", cause.what), add_fact(made, "line", line_of(cause.source()));
        words = out_.name_number(std::string(words_for(cause.kind, true))),
        facts = std::make_shared<const event_facts>(made);
      }
      if (lanes::event* made = add(lane_for("gap", 0, 0, 0, [] { return ""; }), start, end - start, words))
        made->facts = facts;
    });
  }

 private:
  using fact_key = std::array<u64, 13>;

  struct recent_launch {
    u64 id = 0, time = 0;
    std::size_t lane = lanes::no_lane;
  };
  struct placed_site {
    std::optional<u64> thread;
    std::size_t lane = lanes::no_lane;
    std::uint32_t name = 0;
  };

  std::size_t lane_for(std::string_view kind, u64 first, u64 second, u64 depth, const auto& make_name) {
    const std::tuple key(first, second, depth, kind);
    if (const auto known = lanes_.find(key); known != lanes_.end()) return known->second;
    const std::size_t made = out_.add_lane({its_.file, make_name(), kind, depth});
    return made == lanes::no_lane ? made : lanes_[key] = made;
  }

  std::size_t host_lane(std::string_view kind, u64 thread, u64 depth) {
    return lane_for(kind, thread, 0, depth, [&] {
      const std::string& named = in_.thread_names[thread];
      return fmt::format("{} {}", named.empty() ? "thread" : named, thread);
    });
  }

  // What is above a node of autograd is its forward operator's.
  placed_site place(const stream::site& at, u64 thread) {
    const auto kind_of = [](const stream::site& it) -> std::string_view {
      using enum format::name_role;
      return it.role == module                      ? "module"
             : it.role == range                     ? "range"
             : it.role == op || it.role == backward ? "operator"
                                                    : "";
    };
    u64 depth = 0;
    for (const stream::site* above = &at; above != at.backward && above->parent != nullptr;) {
      above = above->parent;
      depth += kind_of(*above) == kind_of(at) ? 1 : 0;
    }
    const std::string_view words = at.module != &at           ? at.text
                                   : at.module_path().empty() ? at.module_class()
                                                              : at.module_path();
    return {thread, host_lane(kind_of(at).empty() ? "operator" : kind_of(at), thread, depth),
            out_.name_number(std::string(words))};
  }

  std::uint32_t name(u64 id, bool is_symbol = false) {
    if (id >= format::max_names) id = format::max_names - 1;
    if (id >= numbers_.size()) numbers_.resize(id + 1);
    if (numbers_[id] == 0) numbers_[id] = 1 + out_.name_number(is_symbol ? in_.symbol_of(id).name : in_.names[id].text);
    return numbers_[id] - 1;
  }

  lanes::event* add(std::size_t lane, u64 start, u64 duration, std::uint32_t name,
                    const recent_launch* launch = nullptr) {
    return out_.add(lane, {its_.shifted(start), its_.shifted(start) + duration, duration, duration, 1, name,
                           launch == nullptr ? 0 : static_cast<std::uint32_t>(launch->lane + 1), false,
                           launch == nullptr ? 0 : its_.shifted(launch->time)});
  }

  lanes::event* add_work(const format::gpu_work& work, std::uint32_t name) {
    if (const std::pair key(work.device, work.stream); std::exchange(stream_, key) != key)
      stream_lane_ = lane_for("stream", work.device, work.stream, 0,
                              [&] { return fmt::format("GPU {} stream {}", work.device, work.stream); });
    const recent_launch& launch = launches_[work.launch % launches_.size()];
    return add(stream_lane_, work.start, work.duration, name,
               work.launch != 0 && launch.id == work.launch ? &launch : nullptr);
  }

  void plot(u64 device, std::string_view what, std::string_view unit, u64 start, u64 duration, double value) {
    constexpr u64 most_devices = 16;
    if (device >= most_devices || !out_.window().has(its_.shifted(start))) return;
    curve*& its = curves_[{device, what}];
    if (its == nullptr) its = &out_.add_curve(its_.file, fmt::format("GPU {} {}", device, what), unit, duration == 0);
    its->add(its_.shifted(start), its_.shifted(start) + duration, value);
  }

  static void add_fact(event_facts& facts, std::string_view heading, const std::string& text) {
    constexpr std::size_t longest = 2000;
    if (!text.empty()) facts.emplace_back(heading, text.size() > longest ? text.substr(0, longest) + "..." : text);
  }

  void add_site(event_facts& facts, u64 site, u64 inputs, bool with_operator) {
    const stream::site& at = in_.sites[site];
    if (with_operator && at.op != nullptr) add_fact(facts, "operator", at.op->text);
    add_fact(facts, "shapes", topics::describe_tensors(topics::operands_of(in_.names[inputs].text)));
    if (at.backward != nullptr && at.backward != &at) add_fact(facts, "backward", at.backward->text);
    if (at.module != nullptr) add_fact(facts, "module", at.module->text);
    add_fact(facts, "line", line_of(at.source()));
  }

  void describe(lanes::event* made, const fact_key& key, const auto& fill) {
    constexpr std::size_t most_known = 1U << 15;
    if (made == nullptr) return;
    if (facts_.size() >= most_known) facts_.clear();
    const auto [entry, is_new] = facts_.try_emplace(key);
    if (event_facts facts; is_new && (fill(facts), !facts.empty()))
      entry->second = std::make_shared<const event_facts>(std::move(facts));
    made->facts = entry->second;
  }

  lanes& out_;
  stream::context& in_;
  const course& its_;
  std::vector<std::uint32_t> numbers_;
  std::vector<placed_site> placed_;
  std::map<std::tuple<u64, u64, u64, std::string_view>, std::size_t> lanes_;
  std::map<std::pair<u64, std::string_view>, curve*> curves_;
  std::map<fact_key, std::shared_ptr<const event_facts>> facts_;
  std::vector<recent_launch> launches_ = std::vector<recent_launch>(1U << 18);
  // The latest of each, with its lane.
  std::optional<u64> launcher_;
  std::optional<std::pair<u64, u64>> stream_;
  std::size_t launch_lane_ = 0, stream_lane_ = 0;
};

// For each collective that is drawn by itself, the file and start of each member's part.
void write_peers(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses,
                 const lanes& drawn) {
  std::size_t room = 30'000;
  const topics::collectives& calls = all.of<topics::collectives>();
  for (const topics::channel& group : calls.channels) {
    std::vector<std::pair<std::size_t, const course*>> shown;
    for (const course& each : courses) {
      const auto member = std::ranges::find(group.members, each.file, &topics::channel_member::file);
      if (member != group.members.end()) shown.emplace_back(member - group.members.begin(), &each);
    }
    if (shown.size() < 2) continue;
    group.for_each_match(calls, [&](const topics::matched_call& match) {
      const auto start_of = [&](const auto& each) {
        const format::process& process = all.files[each.second->file].process;
        return each.second->shifted(match.calls[each.first]->start - process.unix_start + process.start);
      };
      if (room < shown.size() || !drawn.is_whole_at(start_of(shown[0]))) return;
      room -= shown.size();
      json.array([&] {
        for (const auto& each : shown) json.value(each.second->file), json.value(start_of(each));
      });
    });
  }
}

}  // namespace

void write_timeline(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses,
                    const std::vector<kept_step>& kept, const time_window& window) {
  lanes drawn(window, kept);
  for (const course& each : courses) {
    stream::context in(each.input);
    lane_filler filler(drawn, in, each);
    in.read(filler);
    filler.add_steps();
  }
  json.member("files_left_out", all.inputs.size() > most_courses ? all.inputs.size() - courses.size() : 0);
  json.array("files", [&] {
    for (const course& each : courses)
      json.object([&] { json.member("file", each.file), json.member("label", each.label); });
  });
  json.array("peers", [&] { write_peers(json, all, courses, drawn); });
  drawn.write(json);
}

}  // namespace kernlight::viewer
