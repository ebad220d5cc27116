#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_stretches = 100;
// What a reading stands for.
constexpr u64 reading_ns = 250'000'000;

void keep_longest(std::vector<throttled_stretch>& stretches) {
  std::ranges::stable_sort(stretches, std::greater(), &throttled_stretch::duration_ns);
  keep_first(stretches, most_stretches);
}

value in_units(u64 amount, double unit = 1) {
  return amount == 0 ? value() : report::number(static_cast<double>(amount) / unit);
}

void fill_stretch(const throttled_stretch& stretch, report::row& out) {
  out.add("start_ns", stretch.start_ns).add("duration_ns", stretch.duration_ns);
  out.add("reason", describe_throttling(stretch.reasons).first).add("lowest_clock_mhz", stretch.lowest_khz / 1000);
}

void fill_clocks(const summary& all, const device_clocks* row, report::row& out) {
  const std::string label =
      fmt::format("GPU {}{}", row->device, all.files.size() > 1 ? " of " + all.files[row->file].label() : "");
  out.add("recording", all.files[row->file].path).add("device", row->device).add("readings", row->readings);
  out.add("lowest_clock_mhz", in_units(std::min(row->lowest_khz, row->highest_khz), 1000));
  out.add("highest_clock_mhz", in_units(row->highest_khz, 1000))
      .add("memory_clock_mhz", in_units(row->memory_khz, 1000));
  out.add("most_watts", in_units(row->most_power_mw / 1000)).add("limit_watts", in_units(row->power_limit_mw / 1000));
  out.add("most_celsius", in_units(row->most_celsius)).add("throttled_ns", row->throttled_ns);
  out.add("throttled", report::data_of(report::rows_of(row->stretches, fill_stretch)));
  out.show("name", label).show("total_ns", row->throttled_ns);
  if (row->stretches.empty()) return;
  const throttled_stretch& longest = row->stretches[0];
  const std::string words = fmt::format("throttled to {} MHz by {}, for {} from {} on", longest.lowest_khz / 1000,
                                        describe_throttling(longest.reasons).second,
                                        text::duration(longest.duration_ns), text::duration(longest.start_ns));
  out.show("details", words).show("remark", ": " + words);
}

}  // namespace

std::pair<std::string_view, std::string_view> describe_throttling(u64 reasons) {
  using reading = format::device_reading;
  if ((reasons & reading::heat) != 0) return {"heat", "its temperature"};
  if ((reasons & reading::power_brake) != 0) return {"power_brake", "the power supply"};
  if ((reasons & reading::slowdown) != 0) return {"slowdown", "the hardware's own protection"};
  return {"power_cap", "its power cap"};
}

// A GPU reports its power cap also while that costs next to nothing, so it takes a clock 5% below the highest.
void clocks::read(const format::device_reading& reading, stream::context& in) {
  if (reading.device >= format::max_devices) throw format::malformed("a device's number is over the limit of 1024");
  device_clocks& row = reading_[reading.device];
  const auto described = in.facts.devices.find(reading.device);
  row.device = reading.device, ++row.readings;
  row.highest_khz = std::max(row.highest_khz, reading.clock_khz);
  if ((reading.reasons & format::device_reading::idle) == 0)
    row.lowest_khz = std::min(row.lowest_khz, reading.clock_khz);
  row.memory_khz = std::max(row.memory_khz, reading.memory_clock_khz), row.power_limit_mw = reading.power_limit_mw;
  row.most_power_mw = std::max(row.most_power_mw, reading.power_mw);
  row.most_celsius = std::max(row.most_celsius, reading.celsius);
  const u64 best_khz =
      std::max(row.highest_khz, described == in.facts.devices.end() ? 0 : described->second.properties.clock_khz);
  const u64 now = reading.time - std::min(reading.time, in.facts.process.start);
  const u64 before = std::exchange(row.latest_ns, now);
  if (reading.throttling() == 0 || reading.clock_khz == 0 || reading.clock_khz > best_khz / 20 * 19) return;
  const u64 since = now > before && now - before < 2 * reading_ns ? before : now - std::min(now, reading_ns);
  if (row.stretches.empty() || row.stretches.back().start_ns + row.stretches.back().duration_ns != since) {
    if (row.stretches.size() == 2 * most_stretches) keep_longest(row.stretches);
    row.stretches.push_back({since, 0, 0, reading.clock_khz});
  }
  throttled_stretch& stretch = row.stretches.back();
  stretch.duration_ns += now - since, row.throttled_ns += now - since;
  stretch.reasons |= reading.throttling(), stretch.lowest_khz = std::min(stretch.lowest_khz, reading.clock_khz);
}

void clocks::end_file(stream::context& /*in*/) {
  for (auto& [device, row] : std::exchange(reading_, {})) keep_longest(rows.emplace_back(std::move(row)).stretches);
}

void clocks::merge(clocks& part, const stream::placement& at) {
  for (device_clocks& row : part.rows) rows.emplace_back(std::move(row)).file = at.number;
}

// Text has only the GPUs that were throttled, unless it is asked for this section.
void clocks::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  std::vector<const device_clocks*> chosen;
  for (const device_clocks& row : rows) {
    if (row.throttled_ns > 0 || !asked.is_brief || asked.picks(name)) chosen.push_back(&row);
  }
  std::ranges::stable_sort(chosen, std::greater(), &device_clocks::throttled_ns);
  const std::size_t beyond = asked.is_brief ? keep_first(chosen, asked.most(8)) : 0;
  into.add({name, "clocks", "Clocks",
            "throttled=throttled_ns|MHz from=lowest_clock_mhz|to=highest_clock_mhz|W up to=most_watts|of=limit_watts|"
            "Celsius=most_celsius|GPU=name",
            report::rows_of(std::move(chosen), std::bind_front(fill_clocks, std::cref(asked.all))), beyond});
}

}  // namespace kernlight::topics
