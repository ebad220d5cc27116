#include "topics/summary.hpp"

#include "stream/in_order.hpp"

namespace kernlight::topics {
namespace {

// An NVTX range that never closes would own the rest of the run. That shows only at the end, so the file is then read
// again.
summary read_passing_over(const std::set<u64>& leaked, const stream::input& file, const stream::step_plan& plan,
                          const stream::progress_callback& progress) {
  summary out;
  stream::context in(file);
  in.node_of.passed_over = leaked;
  in.steady = plan.steady;
  in.tuning = plan.tuning;
  in.bursts = plan.bursts;
  if (plan.has_counters) in.counters = std::make_shared<stream::counter_figures>(file);
  out.for_each_topic([&](auto& topic) {
    if constexpr (requires { topic.begin_file(plan, in); }) topic.begin_file(plan, in);
  });
  const auto hand_out = [&](const auto& record) {
    out.for_each_topic([&](auto& topic) {
      if constexpr (requires { topic.read(record, in); }) topic.read(record, in);
    });
  };
  in.read(hand_out, progress);
  if (leaked.empty() && !in.leaked().empty()) return read_passing_over(in.leaked(), file, plan, {});
  out.for_each_topic([&](auto& topic) {
    if constexpr (requires { topic.end_file(in); }) topic.end_file(in);
  });
  out.files = {std::move(in.facts)};
  out.paths = std::move(in.paths);
  out.artifacts = std::move(in.artifacts);
  return out;
}

}  // namespace

summary reduce(const stream::input& file, const stream::progress_callback& progress) {
  if (file.fault.empty()) return read_passing_over({}, file, stream::find_steps(file), progress);
  summary out;
  out.files.push_back({.warnings = {file.fault}, .may_lack_kernels = true});
  return out;
}

void summary::merge(summary part, const stream::input& file) {
  const stream::placement at = overview::merge(part, file);
  for_each_topic([&]<class Topic>(Topic& topic) {
    if constexpr (requires { &Topic::merge; }) topic.merge(std::get<Topic>(part.topics), at);
  });
}

void summary::finish() {
  overview::finish();
  for_each_topic([&](auto& topic) {
    if constexpr (requires { topic.finish(*this); }) topic.finish(*this);
  });
}

summary summarize(const std::vector<stream::input>& inputs, const stream::progress_callback& progress) {
  summary all;
  stream::map_in_order(
      inputs.size(),
      [&](std::size_t at) { return reduce(inputs[at], inputs.size() == 1 ? progress : stream::progress_callback()); },
      [&](std::size_t at, summary part) {
        all.merge(std::move(part), inputs[at]);
        if (progress) progress(stats::ratio(at + 1, inputs.size()));
      });
  all.finish();
  return all;
}

std::vector<std::string> section_names() {
  std::vector<std::string> names;
  summary().for_each_topic([&](const auto& topic) {
    if constexpr (requires { topic.name; }) names.emplace_back(topic.name);
  });
  return names;
}

std::vector<text::notice> notices_for(const question& asked) {
  std::vector<text::notice> all = asked.all.notices();
  for (std::string& each : missing::list(asked)) all.push_back({"missing", "", std::move(each)});
  return all;
}

report::document describe(const question& asked) {
  report::document whole{.notices = notices_for(asked), .is_prose = true};
  asked.all.for_each_topic([&](const auto& topic) {
    if constexpr (requires { topic.name; }) {
      if (!requires { topic.has_notices; } && !asked.sections.empty() && !asked.picks(topic.name)) return;
      report::section& its = whole.sections.emplace_back(report::section{topic.name});
      topic.describe(asked, its);
      if (asked.picks(topic.name) && its.is_blank())
        its.say(""), its.say(fmt::format("The section {} is empty.", topic.name));
    }
  });
  return whole;
}

report::document describe_live(const summary& all, std::string heading) {
  report::document screen{.is_prose = true};
  report::section& shown = screen.sections.emplace_back();
  shown.say(std::move(heading));
  for (const stream::file_facts& file : all.files) {
    for (const std::string& each : file.warnings) shown.say(fmt::format("  WARNING: {}: {}", file.label(), each));
  }
  const auto top = [&](std::size_t most) { return question{.all = all, .top = most, .is_brief = true}; };
  out_of_memory::describe(top(1), shown);
  hangs::describe(top(1), shown);
  all.of<steps>().describe(top(3), shown);
  all.of<clocks>().describe(top(3), shown);
  findings::describe(top(3), shown);
  all.of<kernels>().describe(top(10), shown);
  if (all.has_budget()) all.of<overhead>().describe(top(10), shown);
  for (report::block& each : shown.blocks) each.beyond_top = 0;
  return screen;
}

}  // namespace kernlight::topics
