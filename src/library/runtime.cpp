// Puts the recorder and the GPU tracer together, and ties them to the life of the process.
#include "library/runtime.hpp"

#include <pthread.h>

#include <bit>

#include "cuda/device_memory.hpp"
#include "cuda/injection.hpp"
#include "cuda/nvtx.hpp"
#include "cuda/tracer.hpp"
#include "library/control.hpp"
#include "library/exec.hpp"
#include "library/profiler_calls.hpp"
#include "library/torch_allocator.hpp"
#include "library/torch_gloo.hpp"
#include "record/annotations.hpp"
#include "record/kernel_notes.hpp"
#include "record/names.hpp"
#include "record/scopes.hpp"
#include "record/sites.hpp"
#include "record/step_ends.hpp"
#include "record/waits.hpp"
#include "text/say.hpp"
#include "torch/observer.hpp"
#include "torch/tensor_uses.hpp"

namespace kernlight::detail {
namespace {

void finalize_local();
void watch_exec_once();
class local_sessions;
local_sessions* local = nullptr;

class local_sessions final : public session_calls {
 public:
  local_sessions() { make_recorder(); }

  session start(std::string_view name, const options::texts& given, std::shared_ptr<hook> held,
                const std::optional<std::string>& parent_job) override {
    const record::session_info begun =
        recorder_->start({.main_path = parent_job ? std::filesystem::path(name) : record::recording_path(name),
                          .origin = parent_job ? record::origin::child : record::origin::started,
                          .given = given,
                          .job = record::job_identity::unpack(parent_job.value_or(""))});
    follow_start();
    follow_change();
    hooks_.set_active(begun.id, begun.active);
    if (held) hooks_.add(std::move(held), begun.id, !begun.active), recorder_->pace().reconsider();
    if (!begun.resumed) announce(started, begun);
    return session_access::make(begun.id, begun.path);
  }
  void set_active(std::uint64_t session, bool active) override { set_active(session, active, record::caller::program); }
  // Hooks are told while the session records, so that they may add to it.
  void set_active(std::uint64_t session, bool active, record::caller from) {
    if (!active) for_open_sessions(session, [&](std::uint64_t id) { hooks_.set_active(id, false); });
    recorder_->set_active(session, active, from);
    follow_change();
    if (active) for_open_sessions(session, [&](std::uint64_t id) { hooks_.set_active(id, true); });
  }
  std::vector<std::string> snapshot(std::uint64_t session, std::string_view name) override {
    const auto saved =
        recorder_->snapshot(session, name.empty() ? std::filesystem::path() : record::recording_path(name));
    return {saved.begin(), saved.end()};
  }
  std::uint64_t flush(bool waits) override { return recorder_->flush(waits); }
  void finalize(std::uint64_t session) override {
    for_open_sessions(session, [&](std::uint64_t id) { hooks_.remove(id); });
    const std::vector<record::session_info> all = recorder_->finalize(session);
    follow_listeners();
    follow_change();
    for (const auto& ended : all) announce(stopped, ended);
  }
  void finalize_at_exit() noexcept override {
    for_open_sessions(all_sessions, [&](std::uint64_t id) { hooks_.remove(id); });
    for (const auto& ended : recorder_->finalize_at_exit()) announce(stopped, ended);
  }
  void follow_signals() override { recorder_->follow_signals(); }
  std::vector<session_summary> list() override {
    std::vector<session_summary> all;
    for (const auto& each : recorder_->sessions()) {
      all.push_back({each.id, each.plan.main_path, each.active, each.plan.options, options::pack(each.plan.given),
                     each.plan.job.packed()});
    }
    return all;
  }

  void add_hook(const std::shared_ptr<hook>& held, hooks::manager::which_session session) override {
    std::map<std::uint64_t, bool> paused;
    for (const auto& [id, others] : hooks_.session_hooks()) paused[id] = false;
    for (const auto& each : recorder_->sessions()) paused[each.id] = !each.active;
    if (session) paused = {{*session, paused[*session]}};
    for (const auto& [id, is_paused] : paused) hooks_.add(held, id, is_paused);
    recorder_->pace().reconsider();
  }
  hooks::manager& hook_manager() noexcept override { return hooks_; }

  record::recorder& recorder() { return *recorder_; }
  cuda::tracer& tracer() { return *tracer_; }

  void follow_start() {
    watch_exec_once();
    follow_listeners();
    follow_profiler_calls();
  }
  void on_cuda_starting() {
    tracer_->on_cuda_starting();
    follow_profiler_calls();
    recorder_->wake();  // a forked child that uses the GPU is no mere helper
  }

  void before_fork() NOT_ANALYSED {
    hooks_.before_fork();
    listeners_.mutex().lock();
    torch::observer_mutex().lock();
    recorder_->table_mutex().lock();
    record::names.mutex().lock();
  }
  void after_fork(bool in_child) NOT_ANALYSED {
    record::names.mutex().unlock();
    recorder_->table_mutex().unlock();
    torch::observer_mutex().unlock();
    if (in_child) listeners_.abandon();
    listeners_.mutex().unlock();
    hooks_.after_fork(in_child);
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
  // The program goes on without, as it would with no thread to spare.
  void follow_listeners() noexcept try { listeners_.follow(); } catch (const std::exception& error) {
    text::say(std::string("`kernlight control` cannot reach this process: ") + error.what() + ". Recording goes on.");
  }

  void follow_profiler_calls() {
    const auto is_idle = [](const record::session_info& each) { return each.plan.options.retention.starts_idle; };
    if (!tracer_->has_started() || std::ranges::none_of(recorder_->sessions(), is_idle)) return;
    watch_profiler_calls([](bool starts) {
      for (const record::session_info& each : local->recorder().sessions()) {
        try {
          if (each.plan.options.retention.starts_idle) local->set_active(each.id, starts, record::caller::library);
        } catch (const std::exception& error) {
          text::say(error.what());  // another thread has just ended it
        }
      }
    });
  }

  void follow_change() {
    torch::follow_sessions();
    changed();
  }

  void for_open_sessions(std::uint64_t session, const std::function<void(std::uint64_t)>& act) {
    for (const auto& each : recorder_->sessions()) {
      if (session == all_sessions || each.id == session) act(each.id);
    }
  }

  static void announce(const event_hook<session>& point, const record::session_info& info) {
    try {
      point(session_access::make(info.id, info.path));
    } catch (const std::exception& error) {
      text::say(std::string("a callback for a session's start or stop threw: ") + error.what() +
                ". The session is not affected.");
    }
  }

  void make_recorder() {
    const auto make_tracer = [this](record::recorder& owner) {
      auto made = std::make_unique<cuda::tracer>(owner, hooks_.cuda(), finalize_local);
      tracer_ = made.get();
      return made;
    };
    recorder_ = new record::recorder(make_tracer, {torch::follow_sessions, [] { local->follow_listeners(); }});
  }

  control_listeners listeners_{
      {[]() -> record::recorder& { return local->recorder(); },
       [](record::session_id session, bool active) { local->set_active(session, active, record::caller::outsider); }}};
  hooks::manager hooks_{text::say};
  record::recorder* recorder_ = nullptr;
  cuda::tracer* tracer_ = nullptr;
};

void finalize_local() { local->finalize_at_exit(); }

void watch_exec_once() {
  static std::atomic<bool> is_watched = false;
  if (!is_watched.exchange(true))
    watch_exec([] { local->recorder().before_exec(); }, [] { local->recorder().after_exec(); });
}

scope_calls own_scope_calls() {
  const auto top_frame = [](lane which) noexcept -> const frame* {
    record::thread_state* thread = record::current_thread;
    return thread == nullptr || thread->frames(which).empty() ? nullptr : &thread->frames(which).back();
  };
  return {record::enter,
          record::exit,
          record::enter_plain,
          record::exit_plain,
          record::find_frame,
          top_frame,
          [](auto... given) noexcept { return record::open(given...); },
          record::close,
          record::check_exit,
          []() noexcept -> u32 { return record::names[record::innermost(record::this_thread(), lane::scope)].depth; },
          record::read_task_frame,
          record::read_python_stack,
          [](u32 parent, std::string_view text) noexcept {
            return record::names.intern(parent, format::name_role::python, text);
          },
          record::lend_position,
          record::take_position_back};
}

note_calls own_note_calls() {
  return {
      record::wanted_details,
      [](std::string_view text) noexcept { return record::names.intern(text); },
      record::expect_call,
      record::begin_operation,
      record::end_operation,
      record::place_of_scope,
      record::place_in_replay,
      record::add_metrics,
      record::add_measurement,
      [](std::string text, bool is_gap) { local->recorder().note(std::move(text), is_gap ? format::note::gap : 0); },
      [](record::compilation_facts facts) { add_compilation(local->recorder(), std::move(facts)); },
      [](record::tuning_facts facts) { add_tuning(local->recorder(), std::move(facts)); },
      [](record::kept_tensors kept) { add_tensors(local->recorder(), std::move(kept)); }};
}

site_calls own_site_calls() {
  const auto on_torch_loaded = [](std::string_view version, bool is_release_build) {
    const auto note = [](std::string text) { local->recorder().note(std::move(text), 0); };
    std::string refusal = torch::on_loaded(version, is_release_build, note);
    if (refusal.empty() && !watch_torch_gloo())
      note("Gloo's collectives are not recorded, because this build of PyTorch hides its functions.");
    return refusal;
  };
  const auto leave_out_operators = [] {
    local->recorder().leave_out_operators();
    torch::follow_sessions();
  };
  // Every Python process collects garbage. That alone is no reason to start a thread in a forked child.
  const auto add_wait = [](format::wait_cause cause, std::string_view name, std::uint64_t start_ns) noexcept {
    if (!local->recorder().is_dormant()) record::add_wait(cause, name, start_ns);
  };
  return {on_torch_loaded,         leave_out_operators,   record::read_python_line, record::intern_site,
          record::enter_module,    record::enter_range,   record::exit_call,        add_wait,
          record::begin_compiling, record::end_compiling, record::mark_step,        torch::before_range,
          torch::after_range_began};
}

gpu_calls own_gpu_calls() {
  const auto wake_probes = [](std::uintptr_t function, const char* name, std::uintptr_t stream) noexcept {
    local->tracer().probes().before_kernel(std::bit_cast<CUfunction>(function), name, std::bit_cast<CUstream>(stream));
  };
  return {[] { local->on_cuda_starting(); },
          cuda::attach_nvtx,
          cuda::attach_nvtx_extension,
          []() noexcept { return local->tracer().capturing(); },
          wake_probes,
          [](std::string_view profiler) { local->tracer().yield_to(profiler); },
          [] { local->tracer().reclaim(); },
          [](bool is_idle) { local->tracer().set_rival_is_idle(is_idle); },
          record::the_interpreter,
          [](bool begins) { local->recorder().pace().hold(begins); }};
}

memory_calls own_memory_calls() {
  const auto site_of_module = [](u32 label) {
    return record::intern_site(0, format::name_role::module, record::names[label].text);
  };
  return {watch_torch_allocator, cuda::set_memory_fraction, record::memory_epoch, site_of_module,
          torch::identify_tensor};
}

void without_throwing(auto&& step) noexcept {
  try {
    step();
  } catch (const std::exception& error) {
    text::say(std::string(error.what()) + " This process is not recorded.");
  }
}

}  // namespace

runtime& make_runtime() {
  local = new local_sessions;
  // This one runs after the next.
  on_exit([](int status, void* /*unused*/) { status != 0 ? local->recorder().note_failure() : void(); }, nullptr);
  std::atexit(finalize_local);
  std::at_quick_exit(finalize_local);
  pthread_atfork([] { local->before_fork(); }, [] { local->after_fork(false); },
                 [] {
                   local->after_fork(true);
                   without_throwing([] { local->become_child(); });
                 });
  // Each library reads this at its first NVTX call, which may come before any session.
  setenv(cuda::nvtx_injection_variable, cuda::file_of(static_cast<const void*>(&local)).c_str(), 0);
  return *new runtime{record::current_audience, *local,          own_scope_calls(), own_note_calls(),
                      own_site_calls(),         own_gpu_calls(), own_memory_calls()};
}

void start_run_session() {
  without_throwing([] {
    const auto plan = record::plan_from_environment();
    if (!plan) return;
    local->recorder().start(*plan);
    local->follow_start();
  });
}

}  // namespace kernlight::detail
