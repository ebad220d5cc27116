#include "record/placement.hpp"

#include <fmt/format.h>

#include "text/say.hpp"

namespace kernlight::record {
namespace fs = std::filesystem;
namespace {

// Failures that end closer together than this are one series.
constexpr u64 restart_loop_ns = 3'600'000'000'000;

bool is_first_crash(const format::outline& file) {
  const bool repeats = (file.process.flags & format::process::follows_failure) != 0 &&
                       file.unix_end() - file.process.previous_end < restart_loop_ns;
  return file.has_failed() && !file.is_idle() && !repeats;
}

// The first of PATH.ENDING, PATH.ENDING2 and so on that is free or holds a recording.
fs::path slot_for(const fs::path& path, std::string_view ending) {
  for (int number = 1;; ++number) {
    const fs::path slot = fmt::format("{}.{}{}", path.string(), ending, number == 1 ? "" : std::to_string(number));
    std::error_code ignored;
    if (!exists(symlink_status(slot, ignored)) || (!is_symlink(slot, ignored) && format::outline_of(slot))) return slot;
  }
}

// Process ids are reused, and hosts that share a folder have the same ones.
output_file create_for_pid(const fs::path& main, u64 pid) {
  for (int clash = 0;; ++clash) {
    const std::string tag = fmt::format("pid{}{}", pid, clash == 0 ? "" : fmt::format("-{}", clash));
    if (auto file = output_file::create_new(sibling_path(main, tag))) return std::move(*file);
  }
}

bool have_one_launch(const format::process& a, const format::process& b) {
  return a.run == b.run || (a.launch != 0 && a.launch == b.launch);
}

bool are_fellow_ranks(const format::process& a, const format::process& b) {
  return a.run != 0 && a.rank() && b.rank() && a.rank() != b.rank() && a.ranks == b.ranks && a.launch == b.launch;
}

bool is_earlier(const format::outline& file, const format::process& process) {
  const bool overlaps = file.unix_end() > process.unix_start && file.process.unix_start < now_ns(CLOCK_REALTIME);
  return file.process.run != process.run && !overlaps && !are_fellow_ranks(file.process, process);
}

fs::path rank_name(const fs::path& main, const format::process& process) {
  return sibling_path(main, fmt::format("rank{}", process.rank_plus_one - 1));
}

}  // namespace

bool is_foreign(const fs::path& path) {
  std::error_code none;
  return file_size(path, none) > 0 && !none && !format::outline_of(path);
}

std::string describe_foreign(const fs::path& path) {
  return fmt::format(
      "{} is not a recording that can be read, so it is left alone and this one goes beside it. Move it, or choose "
      "another name.",
      path.string());
}

void keep_as_old(const fs::path& path) {
  const fs::path old = slot_for(path, "old");
  if (const auto older = format::outline_of(old); older && is_first_crash(*older))
    move_file(old, slot_for(path, "crash"));
  move_file(path, old);
}

fs::path own_name(const fs::path& main, const format::process& process) {
  if (process.role == format::role::worker) return {};
  return process.role == format::role::rank ? rank_name(main, process) : main;
}

void look_back(const fs::path& main, format::process& process) {
  const bool is_rank = process.role == format::role::rank;
  for (const fs::path& name : {is_rank ? rank_name(main, process) : fs::path(), main}) {
    const auto earlier = format::outline_of(name);
    if (!earlier || earlier->process.rank() != process.rank() || !is_earlier(*earlier, process) || is_in_use(name))
      continue;
    // Ranks that record several times need not be in step, so their own earlier files say nothing about the others.
    if (is_rank && earlier->process.pid == process.pid && earlier->host == host_name()) continue;
    if (earlier->unix_end() < process.previous_end || earlier->unix_end() > process.unix_start) continue;
    process.previous_end = earlier->unix_end();
    process.flags &= ~format::process::follows_failure;
    if (earlier->has_failed()) process.flags |= format::process::follows_failure;
  }
}

std::optional<output_file> take_name(const fs::path& name, const format::process& process) {
  return output_file::create(name, [&](const fs::path& path, bool in_use) {
    const auto present = format::outline_of(path);
    if (!present) return false;
    const format::process& its = present->process;
    // Under srun, a launcher such as torchrun has a rank of its own until its workers show that it is none.
    const bool is_launcher = its.ranks < process.ranks || (its.run == process.run && its.pid == process.launcher_pid);
    if (is_launcher && have_one_launch(its, process) && process.role == format::role::rank &&
        its.rank() == process.rank() && path.stem().extension().native().starts_with(".rank") &&
        (in_use || !is_earlier(*present, process))) {
      fs::path main = path;
      move_file(path, create_for_pid(main.replace_extension().replace_extension(".klt"), its.pid).path());
    } else if (!in_use && its.run == process.run && present->is_idle()) {
      fs::remove(path);
    } else if (!in_use && is_earlier(*present, process)) {
      keep_as_old(path);
    } else {
      return false;
    }
    return true;
  });
}

output_file create_output(const session_plan& plan, const format::process& process, bool has_content) {
  const fs::path& main = plan.main_path;
  std::optional<output_file> file;
  if (plan.origin == origin::started) {
    file = take_name(main, process);
    if (!file && is_foreign(main)) text::say(describe_foreign(main));
  }
  const fs::path name = own_name(main, process);
  if (plan.origin == origin::command && !has_content) {
    if (process.role == format::role::main || is_special(name)) file = output_file::create(name, {});
  } else if (!file && !name.empty()) {
    file = take_name(name, process);
  }
  return file ? std::move(*file) : create_for_pid(main, process.pid);
}

fs::path snapshot_requests_path(const fs::path& main, const job_identity& job) {
  return main.parent_path() / fmt::format(".kernlight-{:016x}.snapshots", job.run);
}

}  // namespace kernlight::record
