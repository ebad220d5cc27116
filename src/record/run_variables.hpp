// How `kernlight run` asks the processes below it to record.
#pragma once

namespace kernlight::record::run_variable {

inline constexpr const char* output = "KERNLIGHT_RUN_OUTPUT";
inline constexpr const char* options = "KERNLIGHT_RUN_OPTIONS";
inline constexpr const char* job = "KERNLIGHT_RUN_JOB";
inline constexpr const char* pid = "KERNLIGHT_RUN_PID";  // of the command itself
// Set by the recorded processes: the pid and the rank of the nearest one above that has a rank of its own, or none.
inline constexpr const char* rank_holder = "KERNLIGHT_RUN_RANK_HOLDER";

}  // namespace kernlight::record::run_variable
