// The public C++ API, and the entry points through which CUDA and NVTX load the library.
#include <kernlight/kernlight.hpp>

#include "library/runtime.hpp"

namespace kernlight {
namespace {

using detail::lane;
using detail::shared_runtime;

bool enter_owned(lane which, const void* object, std::string_view name, metric_list metrics, record::u32 detail) {
  if (!shared_runtime.recording()) return false;
  const auto owner = reinterpret_cast<record::owner_id>(object);
  if (which == lane::scope && detail == 0 && metrics.items().empty())
    return shared_runtime.scopes.enter_plain(owner, name);
  return shared_runtime.scopes.enter(which, owner, name, metrics.items(), detail);
}

void exit_owned(bool open, lane which, const void* object) {
  if (!open) return;
  const auto owner = reinterpret_cast<record::owner_id>(object);
  which == lane::scope ? shared_runtime.scopes.exit_plain(owner) : shared_runtime.scopes.exit(which, owner, {});
}

void exit_by_hand(lane which, std::string_view name, metric_list metrics) {
  shared_runtime.scopes.check_exit(which, shared_runtime.scopes.find_frame(which, record::by_hand), name);
  shared_runtime.scopes.exit(which, record::by_hand, metrics.items());
}

}  // namespace

scope::scope(std::string_view name, metric_list metrics) noexcept
    : open_(enter_owned(lane::scope, this, name, metrics, 0)) {}
scope::~scope() { exit_owned(open_, lane::scope, this); }

cpu_timed_scope::cpu_timed_scope(std::string_view name, metric_list metrics) noexcept
    : open_(enter_owned(lane::scope, this, name, metrics, record::cpu_timed)) {}
cpu_timed_scope::~cpu_timed_scope() { exit_owned(open_, lane::scope, this); }

state::state(std::string_view name) noexcept : open_(enter_owned(lane::state, this, name, {}, 0)) {}
state::~state() { exit_owned(open_, lane::state, this); }

void enter_scope(std::string_view name, metric_list metrics) noexcept {
  shared_runtime.scopes.enter(lane::scope, record::by_hand, name, metrics.items(), 0);
}
void exit_scope(std::string_view name, metric_list metrics) { exit_by_hand(lane::scope, name, metrics); }

void enter_state(std::string_view name) noexcept {
  shared_runtime.scopes.enter(lane::state, record::by_hand, name, {}, 0);
}
void exit_state() { exit_by_hand(lane::state, {}, {}); }

void step() noexcept { shared_runtime.sites.mark_step(); }

session start(std::string_view name) { return start(name, nullptr); }
session start(std::string_view name, std::shared_ptr<hook> held) {
  return shared_runtime.sessions.start(name, {}, std::move(held));
}

mode::mode(std::string_view text) : text_(to_string(modes::parse(text))) {}

session start(std::string_view name, const mode& measured) { return start_with(name, {}, {measured}); }

session start(std::string_view name, const mode& first, const mode& second) {
  return start_with(name, {}, {first, second});
}

session start_with(std::string_view name, const std::map<std::string, std::string>& options,
                   const std::vector<mode>& measured) {
  options::texts given(options.begin(), options.end());
  for (const mode& each : measured) given.emplace("mode", each.text());
  options::warn_of(options::read(given).modes);
  return shared_runtime.sessions.start(name, given, nullptr);
}

std::string session::snapshot(std::string_view name) const { return shared_runtime.sessions.snapshot(id_, name).at(0); }
std::vector<std::string> snapshot() { return shared_runtime.sessions.snapshot(detail::all_sessions, {}); }

void session::activate() const { shared_runtime.sessions.set_active(id_, true); }
void session::deactivate() const { shared_runtime.sessions.set_active(id_, false); }
void session::finalize() const { shared_runtime.sessions.finalize(id_); }

void activate() { shared_runtime.sessions.set_active(detail::all_sessions, true); }
void deactivate() { shared_runtime.sessions.set_active(detail::all_sessions, false); }
void finalize() { shared_runtime.sessions.finalize(detail::all_sessions); }

event_hook<session>& session_start() { return shared_runtime.sessions.started; }
event_hook<session>& session_stop() { return shared_runtime.sessions.stopped; }

void hook_manager::add(const std::shared_ptr<hook>& held, which_session session) {
  if (!held) throw std::invalid_argument("the hook is null. Make one with std::make_shared.");
  shared_runtime.sessions.add_hook(held, session);
}
void hook_manager::activate(which_session session) { shared_runtime.sessions.hook_manager().set_active(session, true); }
void hook_manager::deactivate(which_session session) {
  shared_runtime.sessions.hook_manager().set_active(session, false);
}
void hook_manager::remove(which_session session) { shared_runtime.sessions.hook_manager().remove(session); }
std::vector<std::shared_ptr<hook>> hook_manager::active_hooks() {
  return shared_runtime.sessions.hook_manager().active_hooks();
}
hooks::manager::holdings hook_manager::session_hooks() {
  return shared_runtime.sessions.hook_manager().session_hooks();
}
void hook_manager::init_handle(const kernel_handle& kernel) {
  shared_runtime.sessions.hook_manager().init_handle(kernel);
}
void hook_manager::enter(const launch_metadata& launch) { shared_runtime.sessions.hook_manager().enter(launch); }
void hook_manager::exit() { shared_runtime.sessions.hook_manager().exit(nullptr); }

}  // namespace kernlight

extern "C" KERNLIGHT_API int InitializeInjection() noexcept try {
  kernlight::detail::shared_runtime.gpu.on_cuda_starting();
  return 1;
} catch (const std::exception&) {
  return 0;
}

extern "C" KERNLIGHT_API int InitializeInjectionNvtx2(const void* (*get_export_table)(std::uint32_t)) noexcept {
  return kernlight::detail::shared_runtime.gpu.attach_nvtx(get_export_table) ? 1 : 0;
}

extern "C" KERNLIGHT_API int InitializeInjectionNvtxExtension(void* module) noexcept {
  return kernlight::detail::shared_runtime.gpu.attach_nvtx_extension(module) ? 1 : 0;
}
