#include "stream/overview.hpp"

#include <fmt/ranges.h>

#include <span>

#include "stream/inputs.hpp"
#include "text/escape.hpp"
#include "text/figures.hpp"

namespace kernlight::stream {

placement overview::merge(overview& part, const input& file) {
  inputs.push_back(file);
  file_facts& its = files.emplace_back(std::move(part.files.at(0)));
  its.path = file.path;
  its.job = file.job;
  its.process = file.identified(its.process);
  artifacts.merge(part.artifacts);
  its.is_part = file.is_part;
  std::size_t first = files.size() - 1;
  if (const format::process& process = its.process; file.is_foreign && process.rank_plus_one + process.pid != 0) {
    const bool has_rank = process.rank().has_value();
    first = foreign_processes_
                .try_emplace({process.rank_plus_one, has_rank ? "" : its.host, has_rank ? 0 : process.pid}, first)
                .first->second;
  }
  first_cycles.push_back(first);
  return {file, files.size() - 1, first, paths.merge(part.paths)};
}

void overview::finish() {
  std::set<u64> present;
  u64 size = 0;
  for (std::size_t at = 0; at < files.size(); ++at) {
    const file_facts& file = files[at];
    if (const auto rank = file.process.rank()) present.insert(*rank);
    size = std::max({size, file.process.rank_plus_one, file.process.ranks});
    // Other tools' files have no such launches.
    if (!file.warnings.empty() && file.writer.starts_with("kernlight") && inputs[at].timed_from == 0)
      add_unfinished(inputs[at], at, unfinished);
  }
  // Whoever names the file of one rank asks for no others.
  const bool wants_all = present.size() > 1 || std::ranges::any_of(inputs, &input::folder);
  for (u64 rank = 0; wants_all && rank < size && missing_ranks.size() < 1000; ++rank) {
    if (!present.contains(rank)) missing_ranks.push_back(rank);
  }
}

bool overview::complete() const {
  return missing_ranks.empty() && std::ranges::all_of(files, [](const auto& file) { return file.warnings.empty(); });
}

u64 overview::steady_steps() const {
  u64 count = 0;
  for (const file_facts& file : files) {
    if (file.steady_steps == 0 && file.kernels > 0) return 0;
    count += file.steady_steps;
  }
  return count;
}

u64 overview::dropped() const {
  u64 total = 0;
  for (const file_facts& file : files) total += file.dropped;
  return total;
}

bool overview::has_budget() const {
  return std::ranges::any_of(files, [](const file_facts& file) { return file.process.overhead_ppm != 0; });
}

bool overview::any_file_has(u64 process_flag) const {
  return std::ranges::any_of(files, [&](const file_facts& file) { return (file.process.flags & process_flag) != 0; });
}

std::string overview::describe_missing_ranks() const {
  const auto listed = std::span(missing_ranks).first(std::min<std::size_t>(missing_ranks.size(), 20));
  return fmt::format("there is no readable file of rank {}{}", fmt::join(listed, ", rank "),
                     listed.size() < missing_ranks.size() ? ", and more" : "");
}

std::string overview::describe(const unfinished_launch& launch) const {
  return fmt::format("{}stream {} #{}, {} before the end: {}, {}",
                     files.size() > 1 ? files[launch.file].label() + ", " : "",
                     launch.stream ? std::to_string(*launch.stream) : fmt::format("{:#x}", launch.stream_key),
                     launch.place + 1, text::duration(launch.age_ns), text::for_terminal(launch.name, 100),
                     launch.path.empty() ? "outside any scope" : fmt::format("in {}", fmt::join(launch.path, "/")));
}

std::vector<text::notice> overview::notices() const {
  std::vector<text::notice> all;
  for (const file_facts& file : files) {
    for (const std::string& each : file.warnings) all.push_back({text::notice::warning, file.path, each});
  }
  if (!missing_ranks.empty()) all.push_back({text::notice::warning, "", describe_missing_ranks()});
  for (const unfinished_launch& each : unfinished)
    all.push_back({"unfinished", files[each.file].path, "a launch has no recorded completion: " + describe(each)});
  for (const std::string& each : describe_left_out(left_out())) all.push_back({"left_out", "", each});
  for (const file_facts& file : files) {
    for (const std::string& each : file.notes) {
      // Where there is no GPU, no GPU work is missing.
      if (!each.ends_with(format::note::host_only)) all.push_back({"note", file.path, each});
    }
  }
  return all;
}

}  // namespace kernlight::stream
