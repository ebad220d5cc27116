// What a subscription does within CUPTI's callbacks, on the program's threads.
#include <cupti.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "cuda/launch_parameters.hpp"
#include "cuda/own_work.hpp"
#include "cuda/subscription.hpp"
#include "record/launches.hpp"
#include "record/losses.hpp"
#include "sync/thread_id.hpp"

namespace kernlight::cuda {
namespace {

// Callbacks that the headers of CUDA 12.0 lack. A CUPTI that does not know one refuses to enable it.
constexpr auto state_domain = static_cast<CUpti_CallbackDomain>(6);
constexpr CUpti_CallbackId fatal_error = 1, node_updated = 22;
struct state_data {
  CUptiResult result;
  const char* message;
};
#if CUPTI_API_VERSION >= 130000
static_assert(state_domain == CUPTI_CB_DOMAIN_STATE && fatal_error == CUPTI_CBID_STATE_FATAL_ERROR &&
              node_updated == CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED && sizeof(state_data) == sizeof(CUpti_StateData));
#endif

std::atomic<record::u32> launching_threads = 0;

struct caller_state {
  CUcontext context = nullptr;
  record::u32 number = 0;
  record::u32 legacy_key = 0, per_thread_key = 0;  // of the default streams
  std::array<record::u64, 32> seen_streams{};
  std::map<record::u64, record::u64>* updated_nodes = nullptr;  // within an update: the source of each
  bool shows_module = false;
  unsigned contexts_version = 0, round = 0;
  record::position launched_from;
  record::u32 ticket = 0, other_ticket = 0;
  record::u64 waiting_since = 0;  // 0: the present call is not timed
  bool launching = false, is_within_hook = false;
  record::u32 correlation = 0;
  bool made_graph_node = false;  // within the present call, which was therefore captured and did not run
};
constinit thread_local caller_state caller;

record::position here() {
  return record::current_audience == 0 ? record::position{} : record::position_of(record::this_thread());
}

void within_hook(auto&& body) {
  const bool was_within = std::exchange(caller.is_within_hook, true);
  body();
  caller.is_within_hook = was_within;
}

record::u64 id_of(CUgraphNode node) {
  record::u64 id = 0;
  cupti().node_id(node, &id);
  return id;
}

}  // namespace

bool subscription::is_within_hook() { return caller.is_within_hook; }

unsigned subscription::round_of_caller() { return caller.round; }

// A launch whose callbacks are switched while it is under way cannot be counted, so it is given time to end.
void subscription::let_launches_end() {
  const bool others_launch = launching_threads > (caller.number != 0 ? 1U : 0U);
  if (others_launch) std::this_thread::sleep_for(std::chrono::microseconds(500));
}

// The callbacks that are not calls to the driver.
void subscription::switch_notices(CUpti_SubscriberHandle handle, bool on) {
  const cupti_api& api = cupti();
  const std::uint32_t enable = on ? 1 : 0;
  for (const auto id : {CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_MODULE_LOADED,
                        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, CUPTI_CBID_RESOURCE_GRAPH_CREATED,
                        CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                        CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED}) {
    const CUptiResult result = api.enable_callback(enable, handle, CUPTI_CB_DOMAIN_RESOURCE, id);
    if (on) api.check(result, "cuptiEnableCallback");
  }
  api.enable_callback(enable, handle, CUPTI_CB_DOMAIN_RESOURCE, node_updated);
  api.enable_callback(enable, handle, state_domain, fatal_error);
}

void subscription::dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept
    try {
  auto& ours = *static_cast<subscription*>(self);
  const subscriber::visit visit(ours.subscriber_);
  if (domain == state_domain) [[unlikely]] {
    const auto& state = *static_cast<const state_data*>(data);
    const char* name = "an unknown error";
    cupti().result_name(state.result, &name);
    const sync::guard lock(ours.contexts_mutex_);
    ours.fatal_error_ = state.message == nullptr ? name : fmt::format("{}: {}", name, state.message);
    return;
  }
  if (own_calls::under_way()) [[unlikely]]
    return;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < most_calls) [[likely]] {
    ours.on_call(id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    ours.on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  }
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

void subscription::on_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const call kind = calls_[id];
  const bool hooked = (kind == call::kernel || kind == call::graph) && hooks_.has_hooks();
  static_assert(static_cast<int>(call::graph) == static_cast<int>(format::operation::graph));
  if (kind > call::graph) [[unlikely]]
    return on_other_call(id, data);
  caller_state& state = caller;
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (hooked) [[unlikely]]
      within_hook([&] { hooks_.enter(describe_launch(id, data)); });
    // First, because CUPTI cannot place the samples of a module that it saw loaded while sampling was off.
    bool is_any_wanted = false;
    for (instrument* each : instruments_) {
      if (each->is_wanted()) [[unlikely]]
        is_any_wanted = true, each->before_work({data.context, capturing(), ctas_of(id, data)});
    }
    const record::u32 name = kind == call::kernel ? record::name_of_kernel(data.symbolName) : 0;
    if (name > newest_kernel_.load(std::memory_order_relaxed) || (kind == call::kernel && is_any_wanted)) [[unlikely]] {
      before_kernel(describe_launch(id, data), data.symbolName, name);
    }
    state.made_graph_node = false;
    if (data.context != state.context || state.contexts_version != contexts_version_.load(std::memory_order_relaxed))
        [[unlikely]] {
      remember(data);
    }
    if (state.ticket != 0) [[unlikely]]
      gate_.leave(state.ticket);  // the end of its last launch was not shown
    state.ticket = gate_.enter();
    // On entry, because the GPU's record can be ready before the call returns.
    state.launching = has_records_.load(std::memory_order_relaxed);
    if (state.launching) [[likely]] {
      state.correlation = data.correlationId;
      state.launched_from = record::record_launch(static_cast<format::operation>(kind), data.correlationId, name,
                                                  key_of_stream(id, data, kind == call::graph));
    }
    const bool may_wait = kind == call::copy || state.shows_module;
    state.waiting_since = may_wait && record::wants_operators() ? record::now_ns() : 0;
    return;
  }
  gate_.leave(std::exchange(state.ticket, 0));
  const CUresult result = *static_cast<const CUresult*>(data.functionReturnValue);
  const bool succeeded = result == CUDA_SUCCESS;
  state.launching = false;
  if (const record::u64 since = std::exchange(state.waiting_since, 0); since != 0 && !state.made_graph_node) {
    if (const auto wait = kind == call::kernel ? driver_wait::of_first_launch() : waits_[id]) wait->end(since);
  }
  if (!succeeded || state.made_graph_node) [[unlikely]] {
    if (!is_the_faulting_launch(result)) record::withdraw_launch(data.correlationId);
    if (int none = 0; succeeded) captures_.compare_exchange_strong(none, 1);  // it may have begun before we did
  }
  if (state.shows_module) [[unlikely]] {
    state.shows_module = false;
    follow_instruments();
  }
  if (hooked) [[unlikely]]
    within_hook([&] { hooks_.exit(nullptr); });
}

// The keys are odd. Those of default streams leave 3 when divided by 4, which those of handles never do.
record::u32 subscription::key_of_stream(CUpti_CallbackId id, const CUpti_CallbackData& data, bool of_graph) {
  const std::optional<launch_stream> stream = stream_of(id, data);
  if (!stream) return 0;
  caller_state& state = caller;
  const record::u32 key = !stream->is_default()   ? record::low(reinterpret_cast<std::uintptr_t>(stream->handle)) | 1
                          : stream->is_per_thread ? state.per_thread_key
                                                  : state.legacy_key;
  const record::u64 tag = record::both(key, of_graph ? 1 : 0);
  record::u64& seen = state.seen_streams[(tag * 0x9e3779b97f4a7c15) >> 59];
  if (seen != tag) [[unlikely]] {
    seen = tag;
    notes_.streams.launching_in(tag, data.context, *stream, of_graph);
  }
  return key;
}

void subscription::on_other_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const call kind = calls_[id];
  other_calls_.leave(std::exchange(caller.other_ticket, 0));
  if (data.callbackSite == CUPTI_API_ENTER) caller.other_ticket = other_calls_.enter();
  if (const auto& wait = waits_[id]) {
    const bool begins = data.callbackSite == CUPTI_API_ENTER;
    const record::u64 since = std::exchange(caller.waiting_since, begins ? record::now_ns() : 0);
    if (!begins && since != 0) wait->end(since);
    if (allocates_[id] == allocation_calls::call::none) return;
    if (begins) caller.made_graph_node = false, allocations_.before(allocates_[id], data);
    if (!begins && !caller.made_graph_node) allocations_.after(allocates_[id], data, capturing());
    return;
  }
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (kind == call::new_context) threads_.before_call();
    if (kind == call::update) on_update(data);
    return;
  }
  const bool succeeded = *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
  if (kind == call::begin_capture && succeeded) {
    ++captures_;
  } else if (kind == call::end_capture) {
    for (int open = captures_; open > 0 && !captures_.compare_exchange_weak(open, open - 1);) {
    }
  } else if (kind == call::new_context) {
    threads_.after_call();
  } else if (kind == call::new_green_context && succeeded) {
    notes_.streams.green_context_made(**static_cast<CUgreenCtx_st** const*>(data.functionParams));
  } else if (kind == call::update) {
    const std::unique_ptr<std::map<record::u64, record::u64>> pairs(std::exchange(caller.updated_nodes, nullptr));
    if (!succeeded || !pairs) return;
    for (const auto& [node, source] : *pairs) notes_.graphs.node_updated(node, source, data.correlationId);
  }
}

// CUPTI names only the nodes whose parameters change. The others are paired by their number within the graph, which is
// the lower half of an id.
void subscription::on_update(const CUpti_CallbackData& data) {
  const auto& given = *static_cast<const cuGraphExecUpdate_v2_params*>(data.functionParams);
  delete std::exchange(caller.updated_nodes, new std::map<record::u64, record::u64>);
  const update_api* api = graph_updates();
  std::uint32_t instance = 0;
  std::size_t count = 0;
  if (api == nullptr || given.hGraphExec == nullptr || api->instance_id(given.hGraphExec, &instance) != CUPTI_SUCCESS ||
      api->nodes_of(given.hGraph, nullptr, &count) != CUDA_SUCCESS || count == 0) {
    return;
  }
  std::vector<CUgraphNode> nodes(count);
  if (api->nodes_of(given.hGraph, nodes.data(), &count) != CUDA_SUCCESS) return;
  for (CUgraphNode node : nodes) {
    const record::u64 source = id_of(node);
    (*caller.updated_nodes)[record::both(record::low(source), instance)] = source;
  }
}

// Every call after a fault returns its error. The first of them is the culprit only if launches block.
bool subscription::is_the_faulting_launch(CUresult result) {
  const bool is_fault = result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
                        result == CUDA_ERROR_ASSERT ||
                        (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
  if (!is_fault || has_faulted_.exchange(true)) return false;
  const char* setting = std::getenv("CUDA_LAUNCH_BLOCKING");
  const bool launches_block = setting != nullptr && std::string_view(setting) == "1";
  recorder_.note(fmt::format("a kernel faulted with {}. It is {}", name_of(result),
                             launches_block ? "the newest launch with no recorded completion."
                                            : "among the launches with no recorded completion. To single it out, "
                                              "run with CUDA_LAUNCH_BLOCKING=1."),
                 format::note::gap);
  return launches_block;
}

// The driver loads a module within its first launch. That is too late to learn that it has probes.
void subscription::before_kernel(const launch_metadata& launch, const char* symbol, record::u32 name) {
  // NOLINTBEGIN(performance-no-int-to-ptr): they are handles
  auto* function = reinterpret_cast<CUfunction>(launch.function);
  auto* stream = reinterpret_cast<CUstream>(launch.stream);
  // NOLINTEND(performance-no-int-to-ptr)
  if (name > newest_kernel_ && has_records_) {
    newest_kernel_ = name;
    notes_.functions.first_launch(function, name);
    show_modules(caller.shows_module = true);  // its own may have been loaded before we came
  }
  for (instrument* each : instruments_) {
    if (each->is_wanted()) each->before_kernel(function, symbol, stream);
  }
}

void subscription::remember(const CUpti_CallbackData& data) {
  CUcontext context = data.context;
  if (caller.number == 0) caller.number = ++launching_threads;
  caller.legacy_key = data.contextUid << 3 | 3;
  caller.per_thread_key = (caller.number << 8 | (data.contextUid & 255)) << 3 | 7;
  caller.seen_streams = {};
  const sync::guard lock(contexts_mutex_);
  caller.context = context;
  caller.contexts_version = contexts_version_;
  if (std::exchange(caller.round, round_) != round_) {
    ++threads_seen_;
    // Some programs start a thread for each task.
    if (launchers_.size() >= 1024)
      std::erase_if(launchers_, [](pid_t id) { return syscall(SYS_tgkill, getpid(), id, 0) != 0; });
    launchers_.push_back(sync::thread_id());
  }
  if (context == nullptr || std::count(contexts_.begin(), contexts_.end(), context) > 0) return;
  contexts_.push_back(context);
  on_new_context_();
}

void subscription::on_module(CUpti_CallbackId id, const CUpti_ModuleResourceData& module) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    for (instrument* each : instruments_) each->module_unloading(module.moduleId);
  } else if (module.pCubin != nullptr) {
    const std::string_view cubin(module.pCubin, module.cubinSize);
    for (instrument* each : instruments_)
      each->module_seen(module.moduleId, cubin, id == CUPTI_CBID_RESOURCE_MODULE_LOADED);
    notes_.launchers.examine(module.moduleId, cubin);
  }
}

void subscription::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    for (instrument* each : instruments_) each->context_ending(data.context);
    allocation_calls::context_ending(data.context);
    const sync::guard lock(contexts_mutex_);
    std::erase(contexts_, data.context);
    ++contexts_version_;
    return;
  }
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED || id == CUPTI_CBID_RESOURCE_MODULE_PROFILED ||
      id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
    return on_module(id, module != nullptr ? *module : CUpti_ModuleResourceData{});
  }
  if (const auto* graph = static_cast<const CUpti_GraphData*>(data.resourceDescriptor)) on_graph(id, *graph);
}

void subscription::on_graph(CUpti_CallbackId id, const CUpti_GraphData& graph) {
  if (id == CUPTI_CBID_RESOURCE_GRAPH_CREATED) {
    notes_.graphs.graph_created(graph.graph, here());
  } else if (id == CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING) {
    notes_.graphs.graph_destroyed(graph.graph);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    caller.made_graph_node = true;
    notes_.graphs.node_created(graph.graph, id_of(graph.node), caller.launching ? caller.launched_from : here(),
                               caller.launching ? record::copy_launched_call() : nullptr,
                               caller.launching ? caller.correlation : 0);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
    const record::u64 node = id_of(graph.node);
    notes_.graphs.node_cloned(node, id_of(graph.originalNode));
    notes_.loops.graph_instantiated(record::high(node));
  } else if (id == node_updated && caller.updated_nodes != nullptr) {
    (*caller.updated_nodes)[id_of(graph.originalNode)] = id_of(graph.node);
  }
}

}  // namespace kernlight::cuda
