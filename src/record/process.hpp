// What a process knows about itself.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "format/records.hpp"
#include "options/options.hpp"
#include "record/job.hpp"
#include "record/run_variables.hpp"

namespace kernlight::record {

// Why a process records. That decides its role, and its file's name: see placement.hpp.
enum class origin : std::uint8_t {
  started,     // it called `start`
  command,     // the command of `kernlight run`
  descendant,  // below that command
  child,       // a forked or spawned helper, which only shares its parent's rank
};

struct session_plan {
  std::filesystem::path main_path;
  record::origin origin = origin::started;
  bool at_load = false;  // it starts while the library is being loaded, perhaps from within cuInit
  bool of_run = false;   // `kernlight run` asked for it
  options::texts given;
  options::recording options = options::read(given);
  job_identity job;
  u64 launcher_pid = 0;

  // The others have one only if they record something.
  [[nodiscard]] bool always_has_file() const { return origin == origin::started || origin == origin::command; }
};

// The session that `kernlight run` wants from this process, if any.
std::optional<session_plan> plan_from_environment();

// Holds the texts that its record borrows.
struct process_description {
  explicit process_description(const session_plan& plan);
  [[nodiscard]] format::process record() const;

  format::process numbers;
  std::string host, command, modes;
};

}  // namespace kernlight::record
