#include "mode/mode.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <set>
#include <stdexcept>

#include "text/amounts.hpp"

namespace kernlight::modes {
namespace {

using std::string_view;

constexpr string_view sampling_name = "pcsampling", counting_name = "counters";
constexpr std::array<string_view, 1> metric_names = {"cycle"};
constexpr std::array<string_view, 2> sampling_strategy_names = {"none", "selective"}, truth_names = {"false", "true"};
constexpr std::array<string_view, 2> placement_names = {"exact", "snapped"}, keep_names = {"all", "few"};
constexpr u64 largest_number = u64{1} << 40, most_warps = 32;

std::size_t choose(string_view what, string_view given, const auto& names) {
  const auto found = std::find(names.begin(), names.end(), given);
  if (found == names.end()) {
    throw std::invalid_argument(
        fmt::format("Unknown {}: \"{}\". Use one of: {}.", what, given, fmt::join(names, ", ")));
  }
  return static_cast<std::size_t>(found - names.begin());
}

u64 number(string_view key, string_view given, u64 least) {
  const auto parsed = text::whole_number(given);
  if (parsed && *parsed >= least && *parsed <= largest_number) return *parsed;
  throw std::invalid_argument(fmt::format("{} must be {}, at most 2^40, and not \"{}\".", key,
                                          least == 1 ? "a positive integer" : fmt::format("an integer from {}", least),
                                          given));
}

std::vector<string_view> split(string_view text, char mark) {
  std::vector<string_view> parts;
  while (!text.empty()) {
    const string_view part = text.substr(0, text.find(mark));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    if (!text::trimmed(part).empty()) parts.push_back(text::trimmed(part));
  }
  return parts;
}

void add_once(auto& list, const auto& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

// How one key is read and written. A key that Proton lacks is printed only if it is not at its default.
struct option {
  string_view key;
  std::function<void(string_view)> read;
  std::string shown;
  bool is_printed = true;
};

template <class Choice>
option choice(string_view key, Choice& field, const auto& names) {
  return {key, [key, &field, &names](string_view given) { field = static_cast<Choice>(choose(key, given, names)); },
          std::string(names[static_cast<std::size_t>(field)])};
}

option count(string_view key, u64& field, u64 least, std::optional<u64> unprinted = {}) {
  return {key, [key, &field, least](string_view given) { field = number(key, given, least); }, std::to_string(field),
          field != unprinted};
}

std::vector<option> options_of(probing& mode) {
  std::vector<string_view> optimizations;
  optimizations.reserve(mode.optimizations.size());
  for (const optimization each : mode.optimizations)
    optimizations.push_back(optimization_names[static_cast<std::size_t>(each)]);
  option placement = choice("placement", mode.snapped, placement_names);
  placement.is_printed = mode.snapped;
  return {
      {"metric_type", [](string_view given) { choose("metric_type", given, metric_names); }, "cycle"},
      choice("sampling_strategy", mode.selective, sampling_strategy_names),
      {"sampling_options",
       [&](string_view given) {
         for (const string_view each : split(given, ','))
           add_once(mode.units, number("each of sampling_options", each, 0));
       },
       fmt::format("{}", fmt::join(mode.units, ","))},
      choice("granularity", mode.granularity, granularity_names),
      choice("buffer_strategy", mode.strategy, buffer_strategy_names),
      choice("buffer_type", mode.buffer, buffer_type_names),
      count("buffer_size", mode.buffer_size, 0),
      {"optimizations",
       [&](string_view given) {
         for (const string_view each : split(given, ',')) {
           add_once(mode.optimizations, static_cast<optimization>(choose("optimization", each, optimization_names)));
         }
       },
       fmt::format("{}", fmt::join(optimizations, ","))},
      placement,
      {"kernels",
       [&](string_view given) {
         for (const string_view each : split(given, ',')) add_once(mode.kernels, std::string(each));
       },
       fmt::format("{}", fmt::join(mode.kernels, ",")), !mode.kernels.empty()},
      {"ctas",
       [&](string_view given) {
         if (given.empty()) return;
         const u64 first = number("the first of ctas", text::before(given, "-"), 0);
         const bool is_range = given.find('-') != string_view::npos;
         mode.ctas = {first, is_range ? number("the last of ctas", text::after(given, "-"), first) : first};
       },
       mode.ctas ? fmt::format("{}-{}", mode.ctas->first, mode.ctas->second) : "", mode.ctas.has_value()},
      count("every", mode.every, 1, 1),
      count("memory_cap", mode.memory_cap, probing::least_memory_cap, probing::default_memory_cap),
      {"keep",
       [&](string_view given) {
         if (!given.empty()) mode.keeps_few = choose("keep", given, keep_names) == 1;
       },
       std::string(keep_names[mode.keeps_few == true ? 1 : 0]), mode.keeps_few.has_value()},
  };
}

std::vector<option> options_of(sampling& mode) {
  option serialized = choice("serialized", mode.serialized, truth_names);
  serialized.is_printed = mode.serialized;
  const auto read_interval = [&](string_view given) {
    mode.interval = number("interval", given, 1), mode.is_chosen = true;
  };
  return {{"interval", read_interval, std::to_string(mode.interval)}, serialized};
}

std::vector<option> options_of(counting& mode) {
  const auto read_interval = [&](string_view given) {
    mode.interval_ns = text::parse_duration(given);
    if (mode.interval_ns >= counting::shortest_ns && mode.interval_ns <= counting::longest_ns) return;
    throw std::invalid_argument(
        fmt::format("interval must be a time from 1us to 10ms, with its unit, and not \"{}\".", given));
  };
  const bool is_whole = mode.interval_ns % 1000 == 0;
  return {{"interval", read_interval,
           fmt::format("{}{}", mode.interval_ns / (is_whole ? 1000 : 1), is_whole ? "us" : "ns")}};
}

}  // namespace

bool probing::has(optimization which) const {
  return std::find(optimizations.begin(), optimizations.end(), which) != optimizations.end();
}

unsigned probing::warps_in_unit() const {
  constexpr std::array<unsigned, granularity_names.size()> warps = {most_warps, 1, 2, 4, 8, 4, 8, 16, 32};
  return warps[granularity];
}

bool probing::selects(string_view kernel) const {
  return kernels.empty() || std::any_of(kernels.begin(), kernels.end(), [&](const std::string& part) {
           return kernel.find(part) != string_view::npos;
         });
}

probing probing::for_compiler() const {
  return {probes, selective, units, granularity, strategy, buffer, buffer_size, optimizations, snapped};
}

unsigned sampling::exponent() const {
  return static_cast<unsigned>(std::clamp(std::lround(std::log2(static_cast<double>(interval))), 5L, 31L));
}

mode parse(string_view text) {
  if (std::any_of(text.begin(), text.end(), [](unsigned char letter) { return letter < ' '; })) {
    throw std::invalid_argument("a mode holds a control character. Write it as name:key=value:key=value.");
  }
  const std::size_t kind =
      choose("mode", text::trimmed(text::before(text, ":")),
             std::array{probe_set_names[0], probe_set_names[1], probe_set_names[2], sampling_name, counting_name});
  mode made = kind > probe_set_names.size() ? mode(counting()) : mode(sampling());
  if (kind < probe_set_names.size()) {
    const auto probes = static_cast<probe_set>(kind);
    made = probing{.probes = probes,
                   .strategy = probes == probe_set::waits ? buffer_strategy::accumulate : buffer_strategy::circular};
  }
  const std::vector<option> options = std::visit([](auto& each) { return options_of(each); }, made);
  std::vector<string_view> keys(options.size());
  std::transform(options.begin(), options.end(), keys.begin(), [](const option& each) { return each.key; });
  std::set<std::size_t> given;
  for (const string_view part : split(text::after(text, ":"), ':')) {
    const std::size_t at = choose("key", text::trimmed(text::before(part, "=")), keys);
    if (part.find('=') == string_view::npos || !given.insert(at).second) {
      throw std::invalid_argument(fmt::format("{0} needs exactly one value. Write {0}=VALUE, once.", keys[at]));
    }
    options[at].read(text::trimmed(text::after(part, "=")));
  }
  return made;
}

std::string to_string(const mode& which) {
  mode copy = which;
  const auto* probes = std::get_if<probing>(&copy);
  std::string text(probes != nullptr                        ? probe_set_names[static_cast<std::size_t>(probes->probes)]
                   : std::holds_alternative<sampling>(copy) ? sampling_name
                                                            : counting_name);
  for (const option& each : std::visit([](auto& held) { return options_of(held); }, copy)) {
    if (each.is_printed) text += fmt::format(":{}={}", each.key, each.shown);
  }
  return text;
}

std::vector<std::string> warnings_of(const mode& which) {
  std::vector<std::string> all;
  const auto* mode = std::get_if<probing>(&which);
  if (mode == nullptr) return all;
  const auto warn_if = [&](bool applies, string_view option, string_view why) {
    if (applies) all.push_back(fmt::format("{} has no effect: {}.", option, why));
  };
  const bool sums = mode->strategy == buffer_strategy::accumulate;
  const u64 units = most_warps / mode->warps_in_unit();
  warn_if(!mode->selective && !mode->units.empty(), "sampling_options", "it needs sampling_strategy=selective");
  warn_if(mode->selective && mode->units.empty(), "sampling_strategy=selective", "it needs a list in sampling_options");
  warn_if(
      mode->selective && std::any_of(mode->units.begin(), mode->units.end(), [&](u64 each) { return each >= units; }),
      "a part of sampling_options", fmt::format("a CTA has at most {} unit(s) of this granularity", units));
  warn_if(sums && mode->buffer_size != 0, "buffer_size", "accumulate keeps no events. Use circular or flush");
  warn_if(sums && mode->has(optimization::sched_stores), "sched_stores",
          "accumulate stores no events. Use circular or flush");
  warn_if(!sums && mode->keeps_few == true, "keep=few", "it needs buffer_strategy=accumulate");
  return all;
}

void selection::add(const mode& another) {
  const auto take = [&]<class Kind>(std::optional<Kind>& place) {
    if (!std::holds_alternative<Kind>(another)) return;
    if (place) {
      throw std::invalid_argument(
          "there are two modes of one kind. Give at most one of default, mma and auto, one pcsampling and one "
          "counters.");
    }
    place = std::get<Kind>(another);
  };
  take(probes), take(samples), take(counters);
}

std::vector<mode> selection::all() const {
  std::vector<mode> modes;
  if (probes) modes.emplace_back(*probes);
  if (samples) modes.emplace_back(*samples);
  if (counters) modes.emplace_back(*counters);
  return modes;
}

}  // namespace kernlight::modes
