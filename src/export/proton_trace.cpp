// Chrome's JSON in Proton's layout: kernels alone, or the spans of their warps if there are probes.
#include <fmt/format.h>

#include "export/exporters.hpp"
#include "stream/tracks.hpp"

namespace kernlight::exporters {
namespace {

class proton_trace_writer {
 public:
  using u64 = format::u64;

  proton_trace_writer(const stream::input& file, text::json_writer& json) : file_(file), json_(json), in_(file) {}

  void write() {
    in_.read([&](const format::kernel& kernel) { first_ = std::min(first_, kernel.start); });
    bool has_tracks = false;
    for_each_spanned([&](const stream::track& track) { first_ = std::min(first_, track.start), has_tracks = true; });
    json_.member("displayTimeUnit", has_tracks ? "ns" : "us");
    json_.array("traceEvents", [&] {
      if (has_tracks) return for_each_spanned([&](const stream::track& track) { write_track(track); });
      stream::context(file_).read(format::visitors{[](const format::launch& /*its time is noted*/) {},
                                                   [&](const format::kernel& kernel) { write_kernel(kernel); }});
    });
  }

 private:
  void for_each_spanned(const auto& visit) const {
    stream::for_each_track(file_, "", [&](const stream::track& track) {
      if (!track.spans.empty() && (track.launch != nullptr || file_.window.has(track.start))) visit(track);
    });
  }

  void add_steps(u64 path, std::vector<std::string_view>& stack) const {
    if (path == 0) return;
    add_steps(in_.names[path].parent, stack);
    stack.emplace_back(in_.names[path].text);
  }

  // Without the kernel's own name.
  [[nodiscard]] std::vector<std::string_view> stack_of(const format::kernel& kernel) const {
    std::vector<std::string_view> stack = {"ROOT"};
    add_steps(kernel.captured_at == 0 ? kernel.path : kernel.replayed_at, stack);
    if (kernel.captured_at != 0) stack.push_back(format::captured_state), add_steps(kernel.captured_at - 1, stack);
    return stack;
  }

  void write_event(std::string_view name, std::string_view category, u64 start, u64 duration,
                   const std::vector<std::string_view>& stack, const auto& write_place) {
    json_.object([&] {
      json_.member("name", name), json_.member("cat", category), json_.member("ph", "X");
      json_.microseconds("ts", start - std::min(start, first_)), json_.microseconds("dur", duration);
      write_place();
      json_.object("args", [&] {
        json_.array("call_stack", [&] {
          for (const std::string_view each : stack) json_.value(each);
        });
      });
    });
  }

  void write_kernel(const format::kernel& kernel) {
    std::vector<std::string_view> stack = stack_of(kernel);
    if (in_.names[kernel.path].role != format::name_role::operation) stack.emplace_back(in_.names[kernel.name].text);
    write_event(stack.back(), "kernel", kernel.start, kernel.duration, stack,
                [&] { json_.member("tid", kernel.stream); });
  }

  void write_track(const stream::track& track) {
    const std::string& kernel = track.kernel->name;
    std::vector<std::string_view> stack = stack_of(track.launch != nullptr ? *track.launch : format::kernel());
    stack.emplace_back(kernel);
    auto spans = track.spans;
    std::ranges::stable_sort(spans, {}, [](const auto& each) { return std::pair(each.start, ~each.cycles); });
    std::vector<u64> line_ends;  // a span takes the first line that is free
    for (const stream::track::span& each : spans) {
      const auto line = static_cast<std::size_t>(
          std::ranges::find_if(line_ends, [&](u64 end) { return end <= each.start; }) - line_ends.begin());
      line_ends.resize(std::max(line_ends.size(), line + 1));
      line_ends[line] = each.start + each.cycles;
      const u64 start = track.time_at(each.start);
      write_event(track.kernel->sites[each.site].name, kernel, start, track.time_at(each.start + each.cycles) - start,
                  stack, [&] {
                    json_.member("pid", fmt::format("{} Core{} CTA{}", kernel, track.sm, track.cta));
                    json_.member("tid", fmt::format("warp {} (line {})", track.warp, line));
                  });
    }
  }

  const stream::input& file_;
  text::json_writer& json_;
  stream::context in_;
  u64 first_ = ~u64{0};
};

}  // namespace

void to_proton_trace(job& given) {
  text::json_writer json(given.out);
  json.object([&] {
    proton_trace_writer(given.all.inputs.at(0), json).write();
    if (!given.notices.empty()) write_notices(json, given.notices);
  });
}

}  // namespace kernlight::exporters
