#include "viewer/courses.hpp"

#include <numeric>

namespace kernlight::viewer {
namespace {

struct step_bar {
  u64 index = 0, start = 0, ns = 0;
  bool is_warm_up = false;
  const topics::budget* spent = nullptr;  // if it was traced
};

std::vector<step_bar> bars_of(const course& its) {
  std::vector<step_bar> bars;
  const auto bar_of = [&](const topics::listed_step& step) {
    const bool has_start = step.start != 0;
    return step_bar{step.index, its.shifted(step.start), has_start ? step.spent.total() : 0, !step.is_steady,
                    &step.spent};
  };
  if (!its.plan.is_paced) {
    for (const topics::listed_step& step : its.steps) bars.push_back(bar_of(step));
    return bars;
  }
  stream::context(its.input).read([&](const format::paced_step& step) {
    const auto traced = std::ranges::lower_bound(its.steps, step.index, {}, &topics::listed_step::index);
    const bool is_traced = traced != its.steps.end() && traced->index == step.index;
    bars.push_back({step.index, its.shifted(step.end - step.duration), step.duration, step.end <= its.plan.first_end,
                    is_traced ? &traced->spent : nullptr});
  });
  return bars;
}

}  // namespace

course::course(const topics::summary& all, std::size_t its_file)
    : file(its_file),
      input(all.inputs[file]),
      label(all.files[file].label()),
      offset(all.of<topics::ranks>().offsets[file]),
      plan(stream::find_steps(input)),
      steps(topics::list_steps(input, plan)) {}

std::vector<course> choose_courses(const topics::summary& all) {
  std::vector<std::size_t> files(all.inputs.size());
  std::iota(files.begin(), files.end(), 0);
  std::erase_if(files, [&](std::size_t at) { return !all.inputs[at].fault.empty() || all.files[at].chunks == 0; });
  std::vector<bool> straggles(all.inputs.size());
  for (const topics::rank_row& row : all.of<topics::ranks>().rows) straggles[row.file] = !row.straggles.empty();
  std::ranges::stable_sort(files, std::greater(), [&](std::size_t at) {
    return std::pair(bool{straggles[at]}, all.files[at].steady_steps > 0);
  });
  std::vector<course> chosen;
  for (std::size_t at = 0; at < std::min(files.size(), most_courses); ++at) chosen.emplace_back(all, files[at]);
  return chosen;
}

std::vector<kept_step> choose_kept_steps(const std::vector<course>& courses) {
  constexpr std::size_t most_kept = 5;
  if (courses.empty()) return {};
  const course& first = courses[0];
  std::vector<const topics::listed_step*> steady;
  for (const topics::listed_step& step : first.steps) {
    if (step.is_steady && step.start != 0) steady.push_back(&step);
  }
  if (steady.empty()) return {};
  std::ranges::stable_sort(steady, std::greater(), [](const auto* step) { return step->spent.total(); });
  const auto median = steady.begin() + static_cast<std::ptrdiff_t>(steady.size() / 2);
  std::rotate(steady.begin(), median, median + 1);
  std::vector<kept_step> kept;
  for (std::size_t at = 0; at < std::min(steady.size(), most_kept); ++at) {
    const topics::listed_step& step = *steady[at];
    const u64 start = step.after != 0 ? std::min(step.after, step.start) : step.start;
    kept.push_back({{first.shifted(start), first.shifted(step.start + step.spent.total())}, step.index, at == 0});
  }
  return kept;
}

void write_steps(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses) {
  constexpr std::size_t most_bars = 300;
  const topics::steps& sums = all.of<topics::steps>();
  json.array("parts", [&] {
    for (std::size_t at = 0; at < topics::part_count; ++at)
      json.value(words_for(static_cast<topics::part>(at), sums.has_gpu));
  });
  json.list("budget", sums.spent.ns);
  const std::vector<step_bar> bars = courses.empty() ? std::vector<step_bar>() : bars_of(courses[0]);
  const std::size_t each = (bars.size() + most_bars - 1) / most_bars;
  json.object("steps", [&] {
    json.member("of", courses.empty() ? "" : courses[0].label);
    json.member("recording", courses.empty() ? "" : all.files[courses[0].file].path);
    json.member("in_a_bar", each);
    json.array("bars", [&] {
      for (std::size_t at = 0; at < bars.size(); at += each) {
        const step_bar bar =
            std::ranges::max(std::span(bars).subspan(at, std::min(each, bars.size() - at)), {}, &step_bar::ns);
        json.object([&] {
          json.member("index", bar.index), json.member("start", bar.start), json.member("ns", bar.ns);
          json.member("is_warm_up", bar.is_warm_up);
          if (bar.spent != nullptr) json.list("parts", bar.spent->ns);
        });
      }
    });
  });
}

}  // namespace kernlight::viewer
