#include "topics/steps/meter.hpp"

namespace kernlight::topics {

steps::steps() = default;
steps::steps(steps&& other) noexcept = default;
steps& steps::operator=(steps&& other) noexcept = default;
steps::~steps() = default;

void steps::begin_file(const stream::step_plan& plan, stream::context& in) {
  meter_ = std::make_unique<step_meter>(plan, in);
}

void steps::read(const format::step_mark& mark, stream::context& /*in*/) {
  meter_->add(stream::step_landmarks::of(mark));
}
void steps::read(const format::paced_step& step, stream::context& /*in*/) { meter_->add(step); }
void steps::read(const format::operator_call& call, stream::context& /*in*/) { meter_->add(call); }
void steps::read(const format::host_wait& wait, stream::context& /*in*/) { meter_->add(wait); }
void steps::read(const format::device_reading& reading, stream::context& /*in*/) { meter_->add(reading); }
void steps::read(const format::pause& pause, stream::context& /*in*/) { meter_->add(pause); }
void steps::read(const format::launch& launch, stream::context& /*in*/) { meter_->add(launch); }
void steps::read(const format::kernel& kernel, stream::context& /*in*/) { meter_->add(kernel); }
void steps::read(const format::transfer& transfer, stream::context& /*in*/) { meter_->add(transfer); }
void steps::read(const format::collective& collective, stream::context& /*in*/) { meter_->add(collective); }
void steps::end_file(stream::context& /*in*/) { std::exchange(meter_, nullptr)->finish(*this); }

void steps::merge(steps& part, const stream::placement& at) {
  auto& [its_count, its_warm_up] = in_cycles_[at.first_cycle];
  part.count = its_count += part.count, part.warm_up = its_warm_up += part.warm_up;
  if (part.count > count) {
    std::tie(source, scope, count, warm_up, start_up_ns) =
        std::tie(part.source, part.scope, part.count, part.warm_up, part.start_up_ns);
  }
  paced.merge(part.paced);
  part.by_file.resize(1);
  by_file.push_back(std::move(part.by_file[0]));
  for (slow_step& each : part.slow) slow.emplace_back(std::move(each)).file = at.number;
  std::ranges::stable_sort(slow, std::greater(), &slow_step::duration_ns);
  keep_first(slow, most_slow_steps);
  // What a file without steady steps has counts only among files that all lack them.
  if (part.durations.count() == 0 && durations.count() > 0) return;
  if (part.durations.count() > 0 && durations.count() == 0)
    has_gpu = false, spent = {}, idle.clear(), long_late_ns = stalled_ns = 0;
  has_gpu = has_gpu || part.has_gpu;
  durations.merge(part.durations);
  spent += part.spent;
  long_late_ns += part.long_late_ns;
  stalled_ns += part.stalled_ns;
  for (const auto& [place, row] : part.idle) idle[place] += row;
  for (std::size_t kind = 0; kind < part_count; ++kind) margins[kind] += part.margins[kind];
}

std::vector<std::pair<host_place, idle_row>> steps::places_of(part kind) const {
  std::vector<std::pair<host_place, idle_row>> chosen;
  for (const auto& each : idle) {
    if (each.first.kind == kind) chosen.emplace_back(each);
  }
  std::ranges::stable_sort(chosen, std::greater(), [](const auto& each) { return each.second.ns; });
  return chosen;
}

std::optional<code::source_line> steps::main_line_of(part kind) const {
  std::map<std::pair<std::string, u64>, u64> by_line;
  for (const auto& [place, row] : places_of(kind)) by_line[{place.file, place.line}] += place.file.empty() ? 0 : row.ns;
  const auto most = std::ranges::max_element(by_line, {}, [](const auto& each) { return each.second; });
  if (most == by_line.end() || most->second <= spent[kind] / 3) return std::nullopt;
  return code::source_line{most->first.first, most->first.second};
}

}  // namespace kernlight::topics
