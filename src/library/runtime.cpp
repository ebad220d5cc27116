// Puts the recorder and the GPU tracer together, and ties them to the life of the process.
#include "library/runtime.hpp"

#include <pthread.h>

#include "cuda/injection.hpp"
#include "cuda/nvtx.hpp"
#include "cuda/tracer.hpp"
#include "record/names.hpp"
#include "record/scopes.hpp"
#include "text/say.hpp"

namespace kernlight::detail {
namespace {

class local_runtime final : public runtime {
 public:
  local_runtime() : runtime(record::current_audience) { make_recorder(); }

  session_handle start(std::string_view name, std::optional<format::context> context, bool as_child) override {
    const record::session_plan plan{as_child ? std::filesystem::path(name) : record::recording_path(name),
                                    context.value_or(format::context::shadow),
                                    as_child ? record::origin::child : record::origin::started};
    const record::session_info started = recorder_->start(plan, context.has_value());
    return {started.id, started.path};
  }
  void set_active(std::uint64_t session, bool active) override { recorder_->set_active(session, active); }
  void finalize(std::uint64_t session) override { recorder_->finalize(session); }
  void finalize_at_exit() noexcept override { recorder_->finalize_at_exit(); }
  std::vector<session_summary> sessions() override {
    std::vector<session_summary> all;
    for (const auto& each : recorder_->sessions()) {
      all.push_back({each.id, each.plan.main_path, each.plan.context, each.active});
    }
    return all;
  }

  bool enter(lane which, owner_id owner, std::string_view name, metrics values, record::u32 detail) noexcept override {
    return record::enter(which, owner, name, values, detail);
  }
  bool exit(lane which, owner_id owner, metrics values) noexcept override { return record::exit(which, owner, values); }
  bool enter_plain(owner_id owner, std::string_view name) noexcept override { return record::enter_plain(owner, name); }
  bool exit_plain(owner_id owner) noexcept override { return record::exit_plain(owner); }
  const frame* find_frame(lane which, owner_id owner) noexcept override { return record::find_frame(which, owner); }
  frame open(lane which, owner_id owner, std::string_view name, metrics values, record::u32 detail) noexcept override {
    return record::open(which, owner, name, values, detail);
  }
  void close(const frame& opened, metrics values) noexcept override { record::close(opened, values); }
  void check_exit(lane which, const frame* innermost, std::string_view name) override {
    record::check_exit(which, innermost, name);
  }

  void set_task_frame_reader(record::task_frame_reader reader) noexcept override { record::read_task_frame = reader; }
  void set_python_stack_reader(record::python_stack_reader reader) noexcept override {
    record::read_python_stack = reader;
  }
  record::u32 python_step(record::u32 parent, std::string_view text) noexcept override {
    return record::names.intern(parent, format::name_role::python, text);
  }
  void lend_position() override { record::lend_position(); }
  void take_position_back() override { record::take_position_back(); }

  void on_cuda_starting() override { tracer_->on_cuda_starting(); }
  void yield_gpu_to(std::string_view profiler) override { tracer_->yield_to(profiler); }
  void reclaim_gpu() override { tracer_->reclaim(); }
  int attach_nvtx(const void* (*get_export_table)(std::uint32_t)) override {
    return cuda::attach_nvtx(get_export_table) ? 1 : 0;
  }

  record::recorder& recorder() { return *recorder_; }

  void before_fork() {
    recorder_->table_mutex().lock();
    record::names.mutex().lock();
  }
  void after_fork() {
    record::names.mutex().unlock();
    recorder_->table_mutex().unlock();
  }
  // The parent's recorder is abandoned as it is: its threads are gone, and may have held its locks.
  void become_child() {
    const record::recorder& parent = *recorder_;
    record::current_audience = 0;
    cuda::forget_nvtx_ranges();
    make_recorder();
    recorder_->inherit(parent);
  }

 private:
  void make_recorder() {
    recorder_ = new record::recorder([this](record::recorder& owner) {
      auto made = std::make_unique<cuda::tracer>(owner);
      tracer_ = made.get();
      return made;
    });
  }

  record::recorder* recorder_ = nullptr;
  cuda::tracer* tracer_ = nullptr;
};

local_runtime* local = nullptr;

void without_throwing(auto&& step) noexcept {
  try {
    step();
  } catch (const std::exception& error) {
    text::say(std::string(error.what()) + " This process is not recorded.");
  }
}

}  // namespace

runtime& make_runtime() {
  local = new local_runtime;
  std::atexit([] { local->finalize_at_exit(); });
  std::at_quick_exit([] { local->finalize_at_exit(); });
  pthread_atfork([] { local->before_fork(); }, [] { local->after_fork(); },
                 [] {
                   local->after_fork();
                   without_throwing([] { local->become_child(); });
                 });
  // Each library reads this at its first NVTX call, which may come before any session.
  setenv(cuda::nvtx_injection_variable, cuda::file_of(static_cast<const void*>(&local)).c_str(), 0);
  return *local;
}

void start_run_session() {
  without_throwing([] {
    if (const auto plan = record::plan_from_environment()) local->recorder().start(*plan);
  });
}

}  // namespace kernlight::detail
