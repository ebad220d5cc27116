// The one recorder of a process, as the public API and the Python module see it.
//
// A process can hold several copies of this library: one injected, one linked, one in a wheel. The first to load
// makes the runtime and the others call into it, so all of this is an ABI between copies of one version.
#pragma once

#include <atomic>
#include <kernlight/session.hpp>
#include <optional>

#include "hooks/manager.hpp"
#include "record/frame.hpp"
#include "record/interpreter.hpp"
#include "record/kernel_facts.hpp"

namespace kernlight::detail {

using record::frame;
using record::lane;
using record::metrics;
using record::owner_id;
using record::u32;

struct session_access {
  static session make(std::uint64_t id, std::string path) { return {id, std::move(path)}; }
};

struct session_summary {
  std::uint64_t id = 0;
  std::string main_path;
  bool active = false;
  options::recording options;
  std::string given, job;  // both packed
};

inline constexpr std::uint64_t all_sessions = 0;

// For whoever starts and ends sessions. See record/recorder.hpp.
class session_calls {
 public:
  // What is not given has its default in a new session, and stays as it is in a resumed one. `parent_job` is for a
  // process that multiprocessing has spawned from one with that session: the job of its summary.
  virtual session start(std::string_view name, const options::texts& given, std::shared_ptr<hook> held,
                        const std::optional<std::string>& parent_job = {}) = 0;
  virtual void set_active(std::uint64_t session, bool active) = 0;
  // An empty name stands for the next free one.
  virtual std::vector<std::string> snapshot(std::uint64_t session, std::string_view name) = 0;
  virtual std::uint64_t flush(bool waits) = 0;
  virtual void finalize(std::uint64_t session) = 0;
  virtual void finalize_at_exit() noexcept = 0;
  virtual void follow_signals() = 0;
  virtual std::vector<session_summary> list() = 0;
  // Unlike the manager's own `add`, it knows which sessions are paused, and takes no id to mean all.
  virtual void add_hook(const std::shared_ptr<hook>& held, hooks::manager::which_session session) = 0;
  virtual hooks::manager& hook_manager() noexcept = 0;

  event_hook<session> started, stopped;
  // After a session was started, paused, resumed or finalized.
  event_hook<> changed;

 protected:
  ~session_calls() = default;
};

// For scopes and states, in C++ and Python. See record/scopes.hpp and position.hpp.
struct scope_calls {
  bool (*enter)(lane which, owner_id owner, std::string_view name, metrics values, u32 detail) noexcept;
  bool (*exit)(lane which, owner_id owner, metrics values) noexcept;
  bool (*enter_plain)(owner_id owner, std::string_view name) noexcept;
  bool (*exit_plain)(owner_id owner) noexcept;
  const frame* (*find_frame)(lane which, owner_id owner) noexcept;
  const frame* (*top_frame)(lane which) noexcept;  // of the thread itself
  frame (*open)(lane which, owner_id owner, std::string_view name, metrics values, u32 detail) noexcept;
  void (*close)(const frame& opened, metrics values, bool has_nested) noexcept;
  void (*check_exit)(lane which, const frame* innermost, std::string_view name);
  u32 (*depth)() noexcept;

  std::atomic<record::task_frame_reader>& read_task_frame;
  std::atomic<record::python_stack_reader>& read_python_stack;
  u32 (*python_step)(u32 parent, std::string_view text) noexcept;
  void (*lend_position)();
  void (*take_position_back)();
};

// For the glue to Triton, GT4Py and hooks, which says what launches are. See record/annotations.hpp and
// kernel_notes.hpp.
struct note_calls {
  const std::atomic<unsigned>& wanted_details;
  u32 (*intern)(std::string_view text) noexcept;
  void (*expect_call)(u32 kernel, const format::call& call) noexcept;
  record::metric_place (*begin_operation)(std::string_view kernel, std::string_view name, metrics values) noexcept;
  void (*end_operation)() noexcept;
  record::metric_place (*place_of_scope)() noexcept;
  record::metric_place (*place_in_replay)(const record::metric_place& captured) noexcept;
  void (*add_metrics)(const record::metric_place& place, metrics values) noexcept;
  void (*add_measurement)(std::string_view source, std::string_view name, double value,
                          std::string_view metadata) noexcept;
  void (*add_note)(std::string text, bool is_gap);
  void (*add_compilation)(record::compilation_facts facts);
  void (*add_tuning)(record::tuning_facts facts);
  void (*add_tensors)(record::kept_tensors kept);
};

// For the glue to PyTorch and to Python itself. See record/sites.hpp and waits.hpp, and torch/observer.hpp.
struct site_calls {
  std::string (*on_torch_loaded)(std::string_view version, bool is_release_build);
  void (*leave_out_operators)();
  std::atomic<record::python_line_reader>& read_python_line;
  u32 (*intern_site)(u32 parent, format::name_role role, std::string_view text);
  bool (*enter_module)(const void* key, u32 label) noexcept;
  bool (*enter_range)(const void* key, std::string_view text) noexcept;
  void (*exit_call)(const void* key) noexcept;
  void (*add_wait)(format::wait_cause cause, std::string_view name, std::uint64_t start_ns) noexcept;
  void (*begin_compiling)(bool traces) noexcept;
  void (*end_compiling)(bool traces, std::string_view name, std::uint64_t start_ns) noexcept;
  void (*mark_step)() noexcept;
  bool (*before_range)(std::string_view name) noexcept;
  void (*after_range_began)() noexcept;
};

// For the driver, NVTX, and whoever shares the GPU with us. See cuda/tracer.hpp and nvtx.hpp.
struct gpu_calls {
  void (*on_cuda_starting)();
  bool (*attach_nvtx)(const void* (*get_export_table)(std::uint32_t));
  bool (*attach_nvtx_extension)(void* module);
  bool (*capturing)() noexcept;
  void (*wake_probes)(std::uintptr_t function, const char* name, std::uintptr_t stream) noexcept;
  void (*yield_to)(std::string_view profiler);
  void (*reclaim)();
  void (*set_rival_is_idle)(bool is_idle);
  std::atomic<const record::interpreter*>& interpreter;
  void (*hold_for_capture)(bool begins);
};

// For the glue to PyTorch's memory. See library/torch_allocator.hpp, torch/tensor_uses.hpp and record/memory_log.hpp.
struct memory_calls {
  void (*watch_torch_allocator)();
  void (*set_fraction)(int device, double fraction);
  const std::atomic<u32>& epoch;
  u32 (*site_of_module)(u32 label);
  bool (*identify_tensor)(const void* tensor, format::memory_use use, u32 module) noexcept;
};

struct runtime {
  [[nodiscard]] record::audience_id audience() const { return current_audience.load(std::memory_order_relaxed); }
  [[nodiscard]] bool recording() const { return audience() != 0; }

  const std::atomic<record::audience_id>& current_audience;
  session_calls& sessions;
  scope_calls scopes;
  note_calls notes;
  site_calls sites;
  gpu_calls gpu;
  memory_calls memory;
};

KERNLIGHT_API runtime& the_runtime();

// Makes this copy's own implementation. After that it can start the session that `kernlight run` asks for, if any.
runtime& make_runtime();
void start_run_session();

// `the_runtime()` without the call, for use inside the library.
extern runtime& shared_runtime;

}  // namespace kernlight::detail
