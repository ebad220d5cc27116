#include "torch/observer.hpp"

#include <fmt/format.h>

#include "format/inputs.hpp"
#include "record/collectives.hpp"
#include "record/losses.hpp"
#include "record/sites.hpp"
#include "record/step_ends.hpp"
#include "torch/collectives.hpp"
#include "torch/forward_sites.hpp"
#include "torch/inputs.hpp"
#include "torch/library.hpp"
#include "torch/tensor_uses.hpp"

namespace kernlight::torch {
namespace {

using format::name_role;
using record::open_call;
using record::site_cache;
using record::thread_state;
using record::u32;
using record::u64;

constexpr std::string_view node_prefix = "autograd::engine::evaluate_function: ";

enum fact : std::uint8_t { keeps_values = 1, gives_lines = 2, takes_gradient = 4 };

constinit forward_sites forwards;

enum class interest : std::uint8_t { nothing, ranges, everything };

struct registration {
  sync::mutex mutex{sync::level::torch_callback};
  bool is_found GUARDED_BY(mutex) = false;
  interest present GUARDED_BY(mutex) = interest::nothing;
  u64 handle GUARDED_BY(mutex) = 0;
  std::atomic<int> beginning_ranges = 0;
  std::atomic<void (*)(std::string)> note = nullptr;
  std::atomic<record::audience_id> told_of_inputs = 0;
};

registration& registered() {
  static auto* const one = new registration;
  return *one;
}

void tell_of_inputs() {
  const record::audience_id audience = record::current_audience;
  if (registered().told_of_inputs == audience) return;
  registered().told_of_inputs = audience;
  registered().note.load()(
      "operators had too many different shapes. Those with further ones are timed, but have no shapes or flops.");
}

// A call that the dispatcher does not bracket. It may end on another thread.
struct loose_call final : abi::context {
  std::shared_ptr<thread_state> owner;
  open_call call;
  bool is_on_stack = false, is_collective = false;
};

[[gnu::noinline]] const site_cache::entry& add_step(thread_state& thread, u32 parent, u64 key, name_role role,
                                                    std::string_view name) {
  // Any other may run the user's code, or Inductor's. Of the nodes, that is asked only of Inductor's.
  const bool runs_python = role == name_role::op ? !name.starts_with("aten::") : name == "CompiledFunctionBackward";
  const u32 facts = (format::keeps_values(name) ? keeps_values : 0) | (runs_python ? gives_lines : 0) |
                    (name == "torch::autograd::AccumulateGrad" ? takes_gradient : 0);
  return thread.sites.cache.add(parent, key, record::intern_site(parent, role, name), facts);
}

const site_cache::entry& step_named(thread_state& thread, u32 parent, name_role role, std::string_view name) {
  const u64 key = format::hash(name) | u64{1} << 63;
  const site_cache::entry* known = thread.sites.cache.find(parent, key);
  return known != nullptr ? *known : add_step(thread, parent, key, role, name);
}

// A library's operators can be unloaded, and another's schema may then take the address. ATen's stay.
[[gnu::noinline]] const site_cache::entry& new_operator(thread_state& thread, u32 parent, const abi::call& call) {
  const std::string_view name = libtorch.name_of(&call);
  if (!name.starts_with("aten::")) return step_named(thread, parent, name_role::op, name);
  return add_step(thread, parent, reinterpret_cast<std::uintptr_t>(call.schema()), name_role::op, name);
}

// The engine's call around a node does not say which node it is. So its site waits for the node's own call, unless
// something else comes first. Returns its facts.
u32 place_node(thread_state& thread, open_call& node, u32 forward) {
  const u32 parent = forward != 0 ? forward : node.inner;
  const std::string_view name = libtorch.name_of(static_cast<const abi::call*>(node.key));
  const site_cache::entry& step = step_named(thread, parent, name_role::backward, name.substr(node_prefix.size()));
  node.site = node.inner = step.site;
  node.gives_lines = (step.facts & gives_lines) != 0;
  if (node.site == parent) node.audience = 0;
  node.is_pending = false;
  return step.facts;
}

// Field by field, as it is the hot path.
[[gnu::always_inline]] inline open_call& begin_call(thread_state& thread, const abi::call& call,
                                                    const site_cache::entry& step) {
  const u32 inputs = name_of_inputs(call.inputs(), (step.facts & keeps_values) != 0, tell_of_inputs);
  open_call& opened = thread.sites.calls.emplace_back();
  opened.key = &call;
  opened.site = opened.inner = step.site;
  opened.inputs = inputs;
  opened.audience = step.site == step.parent ? 0 : record::current_audience.load(std::memory_order_acquire);
  opened.gives_lines = (step.facts & gives_lines) != 0;
  opened.start = record::now_ticks();
  return opened;
}

[[gnu::always_inline]] inline u32 parent_for_call(thread_state& thread) {
  const open_call& outer = record::innermost_call(thread);
  if (outer.is_pending) [[unlikely]]
    place_node(thread, thread.sites.calls.back(), 0);
  return record::site_within(thread, outer);
}

[[gnu::always_inline]] inline void remember_forward(const abi::call& call, u32 site) {
  if (call.sequence() >= 0) forwards.remember(call.thread(), static_cast<u64>(call.sequence()), site);
}

// The node's own call and the engine's around it make one.
void begin_node(thread_state& thread, const abi::call& call) {
  const open_call& outer = record::innermost_call(thread);
  if (outer.role != name_role::backward) {
    begin_call(thread, call, step_named(thread, outer.inner, name_role::op, libtorch.name_of(&call)));
    return;
  }
  open_call& node = thread.sites.calls.back();
  const u32 forward = call.sequence() < 0 ? 0 : forwards.find(call.forward_thread(), static_cast<u64>(call.sequence()));
  const u32 facts = node.is_pending || forward != 0 ? place_node(thread, node, forward) : 0;
  const std::span<const abi::value> inputs = call.inputs();
  node.inputs = name_of_inputs(inputs, false, tell_of_inputs);
  if ((facts & takes_gradient) != 0 && !inputs.empty() && inputs[0].tag == abi::value::tensor)
    identify_tensor(inputs[0].object, format::memory_use::gradient, 0);
}

std::unique_ptr<abi::context> begin_loose_call(thread_state& thread, const abi::call& call, std::string_view name) {
  auto loose = std::make_unique<loose_call>();
  loose->owner = thread.shared_from_this();
  const u32 parent = parent_for_call(thread);
  const record::python_place caller = record::innermost_call(thread).caller;
  if (call.kind() == abi::scope::user) {
    const record::range_sites sites = record::intern_range(parent, name);
    open_call& opened = begin_call(thread, call, {.parent = parent, .site = sites.own, .facts = gives_lines});
    opened.role = name_role::range, opened.inner = sites.inner, opened.caller = caller;
  } else {
    remember_forward(call, begin_call(thread, call, step_named(thread, parent, name_role::op, name)).site);
  }
  if (const auto collective = name == collective_marker ? describe_collective(call.inputs()) : std::nullopt)
    loose->is_collective = record::enter_collective(*collective);
  loose->call = thread.sites.calls.back();
  loose->is_on_stack = !call.is_async();  // the thread goes on with other things meanwhile
  if (!loose->is_on_stack) thread.sites.calls.pop_back();
  return loose;
}

[[gnu::noinline]] std::unique_ptr<abi::context> begin_named_call(thread_state& thread, const abi::call& call) {
  if (call.kind() == abi::scope::backward) return begin_node(thread, call), nullptr;
  const std::string_view name = libtorch.name_of(&call);
  if (call.kind() != abi::scope::function || !name.starts_with(node_prefix))
    return begin_loose_call(thread, call, name);
  const u32 parent = record::innermost_call(thread).inner;
  thread.sites.calls.push_back({.key = &call,
                                .start = record::now_ticks(),
                                .inner = parent,
                                .audience = record::current_audience.load(std::memory_order_acquire),
                                .role = name_role::backward,
                                .is_pending = true});
  return nullptr;
}

[[gnu::noinline]] void end_loose_call(const loose_call& loose) {
  thread_state& thread = record::this_thread();
  record::push_long_call(thread, loose.call, loose.owner->id, record::now_ticks());
  if (loose.is_collective) record::leave_collective();
  if (!loose.is_on_stack) return;
  if (loose.owner.get() != &thread) return record::end_call_of(*loose.owner, loose.call);
  if (const open_call* opened = record::find_call(thread, loose.call.key)) record::remove_call(thread, *opened);
  if (loose.call.role == name_role::range) record::pass_range(loose.call.site);
}

std::unique_ptr<abi::context> on_start(const abi::call& call) noexcept try {
  thread_state& thread = record::this_thread();
  if (thread.sites.tracing != 0) [[unlikely]]
    return nullptr;
  const void* schema = call.schema();
  if (schema == nullptr) return begin_named_call(thread, call);
  const u32 parent = parent_for_call(thread);
  const site_cache::entry* step = thread.sites.cache.find(parent, reinterpret_cast<std::uintptr_t>(schema));
  remember_forward(call, begin_call(thread, call, step != nullptr ? *step : new_operator(thread, parent, call)).site);
  return nullptr;
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
  return nullptr;
}

void on_end(const abi::call& call, abi::context* context) noexcept try {
  if (context != nullptr) [[unlikely]]
    return end_loose_call(*static_cast<const loose_call*>(context));
  thread_state* thread = record::current_thread;
  open_call* opened = thread == nullptr ? nullptr : record::find_call(*thread, &call);
  if (opened == nullptr) [[unlikely]]
    return;
  if (opened->is_pending) [[unlikely]]
    place_node(*thread, *opened, 0);
  record::push_call(*thread, *opened, record::now_ticks());
  record::remove_call(*thread, *opened);
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

void change_beginning_ranges(int by) noexcept try {
  registered().beginning_ranges += by;
  follow_sessions();
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

}  // namespace

std::string on_loaded(std::string_view version, bool is_release_build, void (*note)(std::string text)) {
  {
    registration& own = registered();
    const sync::guard lock(own.mutex);
    if (own.is_found) return {};
    if (const std::string why = find_library(version, is_release_build); !why.empty()) {
      return fmt::format(
          "the operators, ranges and tensors of PyTorch {} are not recorded, because {}. Its kernels are still timed. "
          "Use a "
          "release of PyTorch {}.{} to {}.{}, or upgrade kernlight.",
          version, why, abi::major_version, abi::oldest_minor, abi::major_version, abi::newest_minor);
    }
    own.is_found = true;
    own.note = note;
  }
  follow_sessions();
  return {};
}

void follow_sessions() {
  registration& own = registered();
  const sync::guard lock(own.mutex);
  const bool wants_ranges = (record::wanted_details & options::step_scope) != 0 || own.beginning_ranges > 0;
  const interest wanted = record::wants_operators() ? interest::everything
                          : wants_ranges            ? interest::ranges
                                                    : interest::nothing;
  if (!own.is_found || wanted == own.present) return;
  // A call that has begun still gets its end.
  if (std::exchange(own.present, wanted) != interest::nothing) libtorch.remove_callback(own.handle);
  if (wanted == interest::nothing) return;
  abi::callback callback{.start = on_start, .end = on_end, .needs_inputs = wanted == interest::everything};
  callback.scopes.fill(wanted == interest::everything);
  callback.scopes[static_cast<std::size_t>(abi::scope::user)] = true;
  own.handle = libtorch.add_callback(callback);
}

bool before_range(std::string_view name) noexcept {
  if (!record::announce_range(name)) return false;
  change_beginning_ranges(1);
  return true;
}

void after_range_began() noexcept { change_beginning_ranges(-1); }

sync::mutex& observer_mutex() { return registered().mutex; }

}  // namespace kernlight::torch
