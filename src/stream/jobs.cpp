// Which recordings belong together, by what they say of themselves.
#include "stream/inputs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "format/outline.hpp"
#include "stream/context.hpp"

namespace kernlight::stream {
namespace {

using format::u64;

struct recording {
  input* file;
  format::outline is;
  std::string why_left_out;
};
using recordings = std::vector<recording*>;

// The files of one run, or of several that were found to be one job. Times are on the wall clock.
struct run_group {
  recordings files;
  u64 start = ~u64{0}, end = 0, previous_end = 0, launch = 0, world = 0;
  std::set<u64> ranks;

  void add(recording* each) {
    const format::process& its = each->is.process;
    files.push_back(each);
    start = std::min(start, its.unix_start);
    end = std::max(end, each->is.unix_end());
    launch = std::max(launch, its.launch);
    // A worker that began late may have found a file of its own job.
    if (its.previous_end < start) previous_end = std::max(previous_end, its.previous_end);
    if (!its.rank() || each->file->is_launcher || its.ranks < world) return;
    if (its.ranks > std::exchange(world, its.ranks)) ranks.clear();
    ranks.insert(its.rank_plus_one);
  }

  // A launcher's id may be missing, or be used again. So the runs must also fit together: none replaced a file of the
  // other's time, no rank is in both, and they are of one size or ran at once.
  [[nodiscard]] bool goes_with(const run_group& older) const {
    if ((launch != 0 && older.launch != 0 && launch != older.launch) || older.start <= previous_end) return false;
    if (ranks.empty() || older.ranks.empty() || world != older.world) return older.end >= start;
    return older.has_other_ranks_of_job(*this);
  }

  [[nodiscard]] bool has_other_ranks_of_job(const run_group& job) const {
    return !ranks.empty() && world == job.world &&
           std::none_of(ranks.begin(), ranks.end(), [&](u64 rank) { return job.ranks.contains(rank); });
  }
};

void mark_launchers(const recordings& all) {
  std::set<std::tuple<u64, std::string, u64>> named;
  for (const recording* each : all) {
    if (const u64 pid = each->is.process.launcher_pid) named.emplace(each->is.process.run, each->is.host, pid);
  }
  for (recording* each : all)
    each->file->is_launcher = named.contains({each->is.process.run, each->is.host, each->is.process.pid});
}

using run_groups = std::vector<const run_group*>;  // the newest first

// The job of the newest run.
run_group gather(const run_groups& runs, run_groups& members, run_groups& others) {
  run_group job;
  for (const run_group* run : runs) {
    const bool belongs = members.empty() || job.goes_with(*run);
    (belongs ? members : others).push_back(run);
    for (recording* each : belongs ? run->files : recordings()) job.add(each);
  }
  return job;
}

// A rank that the job before lacks would fit either. The longest pause between two starts then divides them.
std::size_t count_after_pause(const run_groups& members, const run_groups& others) {
  if (others.empty()) return members.size();
  run_groups its_members, rest;
  const run_group before = gather(others, its_members, rest);
  std::size_t count = members.size();
  u64 longest = members.back()->start - std::min(members.back()->start, others.front()->start);
  for (std::size_t at = members.size() - 1; at > 0; --at) {
    const run_group& run = *members[at];
    if (run.launch != before.launch || !run.has_other_ranks_of_job(before)) break;
    if (const u64 pause = members[at - 1]->start - run.start; pause > longest) longest = pause, count = at;
  }
  return count;
}

// For the files of one name.
void keep_newest_job(recordings all) {
  std::sort(all.begin(), all.end(),
            [](auto* a, auto* b) { return a->is.process.unix_start < b->is.process.unix_start; });
  std::map<u64, run_group> by_id;
  for (recording* each : all) by_id[each->is.process.run].add(each);
  std::vector<const run_group*> runs;
  runs.reserve(by_id.size());
  for (auto& [id, each] : by_id) runs.push_back(&each);
  std::sort(runs.begin(), runs.end(), [](const auto* a, const auto* b) { return a->start > b->start; });
  std::vector<const run_group*> members, others;
  run_group job = gather(runs, members, others);
  members.resize(count_after_pause(members, others));
  job.files.clear();
  for (const run_group* each : members) job.files.insert(job.files.end(), each->files.begin(), each->files.end());
  for (recording* each : all) each->why_left_out = "of an earlier run";
  for (recording* each : job.files) each->why_left_out.clear();
  for (recording* each : job.files) each->file->job = job.files.front()->is.process.job();
}

// Of what the file still holds.
u64 first_time(const recording& each) {
  if (!each.is.is_trimmed) return each.is.process.start;
  u64 first = each.is.end.time;
  const auto note = [&](u64 time) { first = std::min(first, time); };
  context(*each.file)
      .read(format::visitors{[&](const format::scope& scope) { note(scope.start + scope.duration); },
                             [&](const format::launch& launch) { note(launch.time); },
                             [&](const format::measurement& sample) { note(sample.time); }});
  return first;
}

bool has_snapshot_name(const recording& each) {
  return each.file->path.filename().native().find(".snapshot") != std::string::npos;
}

// For the files of one process and name: a recording, its snapshots and their copies.
void keep_disjoint(recordings all) {
  if (all.size() < 2) return;
  const auto order = [](const recording* each) {
    const std::filesystem::path& path = each->file->path;
    // The first to begin, so that `run`'s session comes before one that its program started under the same name.
    return std::tuple(each->is.process.start, ~each->is.end.time, has_snapshot_name(*each), path.extension() != ".klt",
                      path);
  };
  std::sort(all.begin(), all.end(), [&](const auto* a, const auto* b) { return order(a) < order(b); });
  std::vector<std::pair<u64, const recording*>> kept;
  for (recording* each : all) {
    const u64 first = first_time(*each);
    const auto overlapped = std::find_if(kept.begin(), kept.end(), [&](const auto& other) {
      return first <= other.second->is.end.time && other.first <= each->is.end.time;
    });
    // Without a job's identity, a plain copy under another name is another recording.
    const bool is_plain_copy = overlapped != kept.end() && each->is.process.run == 0 && !has_snapshot_name(*each) &&
                               each->file->path.extension() == ".klt" &&
                               each->is.end.time == overlapped->second->is.end.time;
    if (overlapped != kept.end() && !is_plain_copy) {
      each->why_left_out = "overlapping " + overlapped->second->file->path.filename().string();
      continue;
    }
    each->file->repeats_compilations =
        !is_plain_copy && !kept.empty() && each->is.process.start == all[0]->is.process.start;
    kept.emplace_back(first, each);
  }
}

// Where a file says nothing of its job, or is a capped one's unfinished successor, only its name tells.
bool is_set_aside(const recording& each) {
  const std::string name = each.file->path.filename();
  if (name.ends_with(".partial")) return true;
  return each.is.process.run == 0 && !name.ends_with(".klt") && !name.ends_with(".klt.gz") &&
         !name.ends_with(".klt.zst");
}

}  // namespace

std::vector<left_out_file> sort_into_jobs(std::vector<input>& files) {
  std::vector<recording> known;
  for (input& file : files) {
    auto is = file.fault.empty() && !file.is_foreign ? format::outline_of(file.data) : std::nullopt;
    if (is) known.push_back({&file, std::move(*is)});
  }
  recordings all;
  std::map<std::pair<std::size_t, u64>, recordings> by_name;
  for (recording& each : known) {
    all.push_back(&each);
    each.file->job = each.is.process.job();
    if (is_set_aside(each)) each.why_left_out = "set aside under that name";
    if (each.is.process.run != 0 && each.why_left_out.empty())
      by_name[{each.file->folder, each.is.process.name}].push_back(&each);
  }
  mark_launchers(all);
  for (const auto& [name, its] : by_name) keep_newest_job(its);

  std::map<std::tuple<std::size_t, std::string, u64, u64, u64, u64>, recordings> by_process;
  for (recording& each : known) {
    const format::process& its = each.is.process;
    if (each.file->folder == 0 || !each.why_left_out.empty() || its.start == 0) continue;
    by_process[{each.file->folder, each.is.host, its.pid, its.rank_plus_one, its.name,
                its.run != 0 ? its.run : its.start}]
        .push_back(&each);
  }
  for (const auto& [process, its] : by_process) keep_disjoint(its);

  std::vector<left_out_file> left_out;
  std::set<std::filesystem::path> paths;
  for (const recording& each : known) {
    if (each.file->folder == 0 || each.why_left_out.empty()) continue;
    left_out.push_back({each.file->path, each.why_left_out});
    paths.insert(each.file->path);
  }
  std::erase_if(files, [&](const input& each) { return paths.contains(each.path); });
  return left_out;
}

std::vector<std::string> describe_left_out(const std::vector<left_out_file>& files) {
  constexpr std::size_t most_names = 16;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const left_out_file& each : files) by_reason[each.why].push_back(each.path);
  std::vector<std::string> sentences;
  for (const auto& [why, paths] : by_reason) {
    const auto named = std::span(paths).first(std::min(paths.size(), most_names));
    const std::string rest =
        named.size() == paths.size() ? "" : fmt::format(" and {} more", paths.size() - named.size());
    sentences.push_back(fmt::format("left out, {}: {}{}", why, fmt::join(named, ", "), rest));
  }
  return sentences;
}

}  // namespace kernlight::stream
