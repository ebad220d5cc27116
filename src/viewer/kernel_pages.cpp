#include "viewer/drawings.hpp"

#include "stream/tracks.hpp"
#include "subprocess/nvdisasm.hpp"
#include "topics/compilations/listing.hpp"
#include "topics/samples/hot_lines.hpp"

namespace kernlight::viewer {
namespace {

using format::u64;
using topics::listed_line;

class code_page {
 public:
  code_page(const topics::summary& from, const std::string& kernel) {
    const auto sampled = from.of<topics::samples>().select({.all = from, .kernel = kernel});
    if (!sampled.empty()) hot_ = place_samples(from, *sampled[0]);
    if (!from.of<topics::compilations>().of_kernel(kernel).empty()) {
      const topics::compilation_row& row = choose_compilation(from, kernel, hot_.compilation);
      add_stage("python", [&] {
        load_stage(from, row, "python");
        return topics::python_source(from, row.hash).lines();
      });
      for (const char* stage : {"ttir", "ttgir", "llir", "ptx"}) {
        if (from.artifacts.find(row.hash, stage) != nullptr)
          add_stage(stage, [&] { return topics::list_stage(load_stage(from, row, stage), stage); });
      }
      if (hot_.cubin.empty()) {
        hot_.cubin = from.artifacts.load(row.hash, "cubin").value_or("");
        hot_.ptx = from.artifacts.load(row.hash, "ptx").value_or("");
        hot_.symbol = kernel;
      }
    } else if (!hot_.source.empty()) {
      add_stage("source", [&] {
        std::vector<listed_line> lines;
        lines.reserve(hot_.source.size());
        for (const auto& [place, text] : hot_.source) lines.push_back({place.line, text, {place}});
        return lines;
      });
    }
    if (!hot_.cubin.empty())
      add_stage("sass", [&] {
        return topics::list_sass(subprocess::disassemble(hot_.cubin), hot_.cubin, hot_.symbol, hot_.ptx);
      });
  }

  void write(text::json_writer& json, std::size_t& room) {
    const u64 all =
        hot_.sampled != nullptr && hot_.sampled->all.samples >= topics::least_samples ? hot_.sampled->all.cycles : 0;
    json.member("samples", hot_.sampled != nullptr ? hot_.sampled->all.samples : 0);
    json.object("stages", [&] {
      for (const auto& stage : stages_) {
        std::size_t bytes = 0;
        for (const listed_line& line : stage.second) bytes += std::min(line.text.size(), longest_line) + 24;
        if (bytes > std::min<std::size_t>(room, 1U << 20)) {
          missing_.push_back(
              fmt::format("The {} is too long for this page. See `kernlight report --kernel NAME --stage {}`.",
                          stage.first, stage.first));
          continue;
        }
        room -= bytes;
        json.array(stage.first, [&] {
          for (const listed_line& line : stage.second)
            json.array([&] { write_line(json, line, stage.first == "sass" ? all : 0); });
        });
      }
    });
    for (const auto& [place, counts] : hot_.lines) number_of(place);
    json.array("lines", [&] {
      for (const code::source_line& place : places_) json.object([&] { write_place(json, place, all); });
    });
    json.list("missing", missing_);
  }

 private:
  static constexpr std::size_t longest_line = 240;

  void add_stage(const std::string& name, const auto& list) try {
    stages_.emplace_back(name, list());
  } catch (const std::runtime_error& error) {
    missing_.emplace_back(error.what());
  }

  std::int64_t number_of(const code::source_line& place) {
    const auto [entry, is_new] = numbers_.try_emplace(place, places_.size());
    if (is_new) places_.push_back(place);
    return entry->second;
  }

  // Its number, its text, the user's line that it came from, and for an instruction its share of the samples.
  void write_line(text::json_writer& json, const listed_line& line, u64 all_cycles) {
    const code::source_line* place = code::users_line(line.from);
    json.value(line.number);
    json.value(std::string_view(line.text).substr(0, longest_line));
    json.value(place == nullptr ? -1 : number_of(*place));
    if (const auto sampled = hot_.instructions.find(line.number); all_cycles > 0 && sampled != hot_.instructions.end())
      json.value(stats::ratio(sampled->second.counts.cycles, all_cycles));
  }

  void write_place(text::json_writer& json, const code::source_line& place, u64 all_cycles) const {
    json.member("place", place.label());
    const auto counts = hot_.lines.find(place);
    if (all_cycles == 0 || counts == hot_.lines.end()) return;
    json.member("share", stats::ratio(counts->second.cycles, all_cycles));
    json.member("reason", topics::meaning_of(counts->second.ranked().front().first).words);
    json.member("text", hot_.source.contains(place) ? hot_.source.at(place) : "");
  }

  topics::hot_code hot_;
  std::vector<std::pair<std::string, std::vector<listed_line>>> stages_;
  std::vector<std::string> missing_;
  std::vector<code::source_line> places_;
  std::map<code::source_line, std::int64_t> numbers_;
};

struct probed_launch {
  std::array<u64, 3> identity;
  std::vector<stream::track> tracks;
  u64 all_tracks = 0, spans = 0;
};

void write_track(text::json_writer& json, const stream::track& track, u64 origin) {
  json.member("cta", track.cta);
  json.member("warp", track.warp);
  json.member("sm", track.sm);
  json.member("start", track.start - origin);
  json.member("cycles", track.cycles);
  json.member("cycles_per_ns", track.cycles_per_ns);
  json.array("spans", [&] {
    for (const auto& span : track.spans) {
      for (const u64 number : {u64{span.site}, span.start, span.cycles}) json.value(number);
    }
  });
}

}  // namespace

void write_code(text::json_writer& json, const topics::summary& from, const std::string& kernel, std::size_t& room) {
  code_page(from, kernel).write(json, room);
}

void write_warps(text::json_writer& json, const topics::summary& from) {
  constexpr u64 most_kernels = 8, most_tracks = 1024, most_spans = 30'000;
  std::map<std::string, probed_launch> launches;
  for (std::size_t file = 0; file < from.files.size(); ++file) {
    if (from.files[file].tracks == 0) continue;
    stream::for_each_track(from.inputs[file], "", [&](const stream::track& track) {
      if (track.summed > 0 || (launches.size() == most_kernels && !launches.contains(track.kernel->name))) return;
      const std::array<u64, 3> identity = {file, track.grid_id, track.launch != nullptr ? track.launch->start : 0};
      probed_launch& first = launches.try_emplace(track.kernel->name, probed_launch{identity}).first->second;
      if (first.identity != identity) return;
      ++first.all_tracks;
      if (first.tracks.size() == most_tracks || first.spans >= most_spans) return;
      auto& spans = first.tracks.emplace_back(track).spans;
      spans.resize(std::min<u64>(spans.size(), most_spans));
      first.spans += spans.size();
    });
  }
  for (const auto& entry : launches) {
    const probed_launch& launch = entry.second;
    u64 origin = ~u64{0};
    for (const stream::track& track : launch.tracks) origin = std::min(origin, track.start);
    json.object(entry.first, [&] {
      json.member("all_tracks", launch.all_tracks);
      json.array("sites", [&] {
        for (const stream::site_row& site : launch.tracks[0].kernel->sites)
          json.array([&] { json.value(site.name), json.value(site.parent); });
      });
      json.array("tracks", [&] {
        for (const stream::track& track : launch.tracks) json.object([&] { write_track(json, track, origin); });
      });
    });
  }
}

}  // namespace kernlight::viewer
