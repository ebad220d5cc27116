#include "cli/run_files.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <set>

#include "format/writer.hpp"
#include "record/ended_files.hpp"
#include "record/placement.hpp"
#include "text/say.hpp"

namespace kernlight::cli {
namespace fs = std::filesystem;
namespace {

std::string as_typed(const fs::path& file) {
  std::error_code ignored;
  const std::string relative = file.lexically_relative(fs::current_path(ignored));
  return relative.empty() || relative.starts_with("..") || relative.starts_with('-') ? file.string() : relative;
}

class run_files {
 public:
  run_files(const record::session_plan& plan, const record::process_description& command)
      : plan_(plan), command_(command), own_name_(record::own_name(plan.main_path, command.numbers)) {
    add(own_name_);
    // A thousand ranks, each with a `run` of its own, must not all look into each other's files.
    const bool is_one_rank = command.numbers.rank() && !files_.empty() && !files_.begin()->second.is_idle() &&
                             files_.begin()->second.process.pid == command.numbers.pid;
    const std::regex tag(is_one_rank ? R"(pid\d+(-\d+)?)" : R"(rank\d+|pid\d+(-\d+)?)");
    for (const fs::path& each : record::siblings_of(plan.main_path, tag)) add(each);
  }

  void settle(int wait_status) {
    const bool has_content =
        std::any_of(files_.begin(), files_.end(), [](const auto& each) { return !each.second.is_idle(); });
    if (!has_content && wait_status != 0 && !files_.contains(own_name_) && format::outline_of(own_name_)) {
      remove_idle();
      return text::say(fmt::format("the command failed and recorded nothing, so {} is still an earlier run's.",
                                   as_typed(own_name_)));
    }
    if (files_.empty() && !record::is_special(own_name_)) write_empty();
    give_names(has_content);
    retire_earlier_main();
    cap_workers();
    const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    if (wait_status != 0 && signal != SIGINT && signal != SIGTERM && signal != SIGHUP) {
      for (const auto& [path, its] : files_) record::mark_as_failed(path, plan_.job.run);
    }
    tell();
  }

 private:
  void add(const fs::path& path) {
    if (auto its = format::outline_of(path); its && its->process.run == plan_.job.run) files_[path] = std::move(*its);
  }

  void remove_idle() {
    std::erase_if(files_, [&](const auto& each) {
      return each.second.is_idle() && each.first != own_name_ && !record::is_in_use(each.first) &&
             fs::remove(each.first);
    });
  }

  // So that `report` has a file, and says why it is empty.
  void write_empty() {
    const std::string why =
        "nothing was recorded: the command started neither CUDA nor Python, and opened no scope. "
        "If it should have, check that it keeps its environment, and run `kernlight doctor`.";
    text::say(why);
    format::writer writer;
    writer.add(command_.record());
    writer.add(format::note{why, 0});
    writer.add(format::checkpoint{record::now_ns(), format::checkpoint::last | format::checkpoint::idle});
    record::output_file file = record::create_output(plan_, command_.numbers, false);
    file.append(writer.seal());
    add(file.path());
  }

  // The command's own file gets its name, unless that is a rank's and it was only a launcher. Where the command has no
  // file, or a rank none, a wrapper's only recording child is the program that the user meant.
  void give_names(bool has_content) {
    if (has_content && command_.numbers.rank()) remove_idle();
    take_name_from_launcher();
    std::map<format::u64, std::vector<fs::path>> by_rank;
    for (const auto& [path, its] : files_) by_rank[its.process.rank_plus_one].push_back(path);
    for (auto& [rank_plus_one, paths] : by_rank) {
      const auto is_command = [&](const fs::path& path) { return files_.at(path).process.role == format::role::main; };
      const auto chosen = paths.size() == 1 ? paths.begin() : std::find_if(paths.begin(), paths.end(), is_command);
      if (chosen == paths.end() || (rank_plus_one == 0 && !is_command(*chosen) && files_.size() > 1)) continue;
      format::process process = files_.at(*chosen).process;
      process.role = rank_plus_one == 0 ? format::role::main : format::role::rank;
      const fs::path name = record::own_name(plan_.main_path, process);
      if (!files_.contains(name)) rename(*chosen, name, process);
    }
    if (files_.contains(own_name_)) remove_idle();  // what a command wrote before it replaced itself
  }

  // A rank that asks for its name just as its launcher is taking it does not get it.
  void take_name_from_launcher() {
    const auto holder = files_.find(own_name_);
    if (holder == files_.end() || !command_.numbers.rank()) return;
    const format::process launcher = holder->second.process;
    const auto heir = std::ranges::find_if(files_, [&](const auto& each) {
      const format::process& its = each.second.process;
      return its.role == format::role::rank && its.rank() == launcher.rank() && its.launcher_pid == launcher.pid &&
             its.pid != launcher.pid;
    });
    if (heir == files_.end()) return;
    const auto [path, process] = std::pair(heir->first, heir->second.process);
    rename(own_name_, record::sibling_path(plan_.main_path, fmt::format("pid{}", launcher.pid)), launcher);
    if (!files_.contains(own_name_)) rename(path, own_name_, process);
  }

  void rename(const fs::path& from, const fs::path& name, const format::process& process) {
    if (record::is_special(name) || record::is_in_use(from)) return;
    const auto placeholder = record::take_name(name, process);
    if (!placeholder) return;
    std::error_code failure;
    fs::rename(from, placeholder->path(), failure);
    if (failure) {  // the name is a link to another disk
      fs::copy_file(from, placeholder->path(), fs::copy_options::overwrite_existing);
      fs::remove(from);
    }
    auto moved = files_.extract(from);
    moved.key() = name;
    files_.insert(std::move(moved));
  }

  // Or `report NAME.klt` would show an earlier run as this one.
  void retire_earlier_main() {
    if (command_.numbers.rank() || files_.contains(own_name_) || !format::outline_of(own_name_)) return;
    if (const auto placeholder = record::take_name(own_name_, command_.numbers)) fs::remove(placeholder->path());
  }

  void cap_workers() {
    const format::u64 cap = plan_.options.retention.max_bytes;
    std::set<format::u64> ranks;
    for (const auto& [path, its] : files_) {
      if (cap != 0 && its.process.role == format::role::worker) ranks.insert(its.process.rank_plus_one);
    }
    std::size_t deleted = 0;
    for (const format::u64 each : ranks) deleted += record::cap_ended_workers(plan_.main_path, each, cap);
    if (deleted > 0) text::say(fmt::format("{}.", record::deleted_workers_note));
    std::erase_if(files_, [](const auto& each) { return !exists(each.first); });
  }

  void tell() const {
    std::vector<std::string> names;
    for (const auto& [path, its] : files_)
      names.insert(path == plan_.main_path ? names.begin() : names.end(), as_typed(path));
    if (names.empty()) return;
    text::say("wrote " + text::for_shell(names));
    text::say("next: kernlight report " + text::for_shell(names));
  }

  const record::session_plan& plan_;
  const record::process_description& command_;
  fs::path own_name_;
  std::map<fs::path, format::outline> files_;
};

}  // namespace

void check_output(const fs::path& main) {
  if (fs::is_directory(main)) record::output_file::create(main, {});  // throws
  if (record::is_special(main)) return;
  fs::remove(record::output_file::create_beside(record::final_target(main)).path());
  if (record::is_foreign(main)) text::say(record::describe_foreign(main));
  if (record::is_in_use(main) && !record::job_rank::of_this_process()) {
    text::say(fmt::format("another process is recording to {}, so this run's files go beside it.", as_typed(main)));
  }
}

void settle_files(const record::session_plan& plan, const record::process_description& command, int wait_status) {
  std::error_code ignored;
  fs::remove(record::snapshot_requests_path(plan.main_path, plan.job), ignored);
  // If the folder is gone, the command has said where its recording went.
  if (fs::exists(plan.main_path.parent_path(), ignored)) run_files(plan, command).settle(wait_status);
}

}  // namespace kernlight::cli
