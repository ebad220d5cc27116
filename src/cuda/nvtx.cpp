#include "cuda/nvtx.hpp"

#include <unordered_map>
#include <unordered_set>

#include "cuda/nccl_ranges.hpp"
#include "cuda/nvtx_events.hpp"
#include "options/options.hpp"
#include "record/losses.hpp"
#include "record/names.hpp"
#include "record/position.hpp"
#include "record/scopes.hpp"
#include "sync/mutex.hpp"

namespace kernlight::cuda {
namespace {

using record::lane;
using record::owner_id;
using record::u32;

// Owners that no object's address can equal. Each domain has its own stack of pushed ranges.
owner_id owner_of_pushed(nvtxDomainHandle_t domain) { return reinterpret_cast<owner_id>(domain) + 3; }
owner_id owner_of_started(nvtxRangeId_t range) { return range << 3 | 5; }

// Ranges with a start and an end may overlap, and may end on another thread.
struct started_ranges {
  struct range {
    record::frame frame;
    std::shared_ptr<record::thread_state> thread;
  };
  sync::mutex mutex;
  std::unordered_map<nvtxRangeId_t, range> open GUARDED_BY(mutex);
  std::unordered_set<u32> paths GUARDED_BY(mutex);
};
started_ranges* ranges = new started_ranges;
std::atomic<nvtxRangeId_t> last_range = 0;

// Nothing may be thrown through NVTX.
template <class Body>
auto guarded(const Body& body) noexcept -> decltype(body()) try {
  return body();
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
  return decltype(body())();
}

bool makes_scopes() { return (record::wanted_details.load(std::memory_order_relaxed) & options::nvtx) != 0; }

// `Given` is what an nvtx_event is made from.
template <class... Given>
int push_in(nvtxDomainHandle_t domain, Given... given) noexcept {
  guarded([&] {
    const nvtx_event event(domain, given...);
    if (makes_scopes()) {
      record::enter(lane::scope, owner_of_pushed(domain), event.scope_name(), event.values(),
                    domain == nullptr ? 0 : record::floating | record::may_leak);
    } else {
      record::hold_place(owner_of_pushed(domain));
    }
    if (is_nccls(domain)) begin_nccl_range(event);
  });
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop_in(nvtxDomainHandle_t domain) noexcept {
  if (is_nccls(domain)) guarded([] { end_nccl_range({}); });
  record::exit_checking_order(owner_of_pushed(domain), {});
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop_with(nvtxDomainHandle_t domain, const nvtx_payload* payloads, std::size_t count) noexcept {
  guarded([&] {
    const nvtx_event event(domain, payloads, count);
    if (is_nccls(domain)) end_nccl_range(event.values());
    record::exit_checking_order(owner_of_pushed(domain), event.values());
  });
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <class... Given>
void mark_in(nvtxDomainHandle_t domain, Given... given) noexcept {
  if (!makes_scopes()) return;
  guarded([&] {
    const nvtx_event event(domain, given...);
    record::close(record::open(lane::scope, 0, event.scope_name(), event.values(), record::instant), {}, true);
  });
}

// One span is never inside another, so it starts beside the outermost that is on the thread's path.
u32 outside_spans(u32 path) {
  const sync::guard lock(ranges->mutex);
  for (u32 step = path; step != 0; step = record::names[step].parent) {
    if (ranges->paths.contains(step)) path = record::names[step].parent;
  }
  return path;
}

template <class... Given>
nvtxRangeId_t start_in(nvtxDomainHandle_t domain, Given... given) noexcept {
  if (!makes_scopes()) return 0;
  return guarded([&] {
    const nvtx_event event(domain, given...);
    const nvtxRangeId_t id = ++last_range;
    record::thread_state& thread = record::this_thread();
    const u32 parent = outside_spans(record::innermost(thread, lane::scope));
    record::frame opened =
        record::open(lane::scope, owner_of_started(id), event.scope_name(), event.values(), record::may_leak, parent);
    const sync::guard lock(ranges->mutex);
    if (opened.name != parent) ranges->paths.insert(opened.name);
    ranges->open[id] = {opened, thread.shared_from_this()};
    opened.audience = 0;  // the copy on the thread only places what follows; `end_with` closes the range
    thread.frames(lane::scope).push_back(opened);
    return id;
  });
}

void end_with(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtx_payload* payloads, std::size_t count) noexcept {
  if (id == 0) return;
  guarded([&] {
    sync::guard lock(ranges->mutex);
    const auto ended = ranges->open.extract(id);
    lock.unlock();
    if (!ended.empty()) record::close(ended.mapped().frame, nvtx_event(domain, payloads, count).values());
    if (record::exit(lane::scope, owner_of_started(id), {}) || ended.empty()) return;
    record::thread_state& origin = *ended.mapped().thread;
    const sync::guard stale_lock(origin.stale_mutex);
    origin.stale.push_back(owner_of_started(id));
    origin.has_stale = true;
  });
}

void end_in(nvtxDomainHandle_t domain, nvtxRangeId_t id) noexcept { end_with(domain, id, nullptr, 0); }

template <class Text>
const void* register_string(nvtxDomainHandle_t domain, Text text) noexcept {
  return guarded([&] { return nvtx_handle_for(nvtx_event(domain, text).text()); });
}

template <class Text>
void name_category(nvtxDomainHandle_t domain, std::uint32_t category, Text text) noexcept {
  guarded([&] { name_nvtx_category(domain, category, nvtx_event(domain, text).text()); });
}

std::uint64_t register_schema(nvtxDomainHandle_t domain, const nvtx_schema* schema) noexcept {
  return schema == nullptr ? 0 : guarded([&] { return register_nvtx_schema(domain, *schema); });
}

// The form of `Function` that takes no domain.
template <auto Function, class Result, class... Rest>
constexpr auto without_domain(Result (* /*unused*/)(nvtxDomainHandle_t, Rest...) noexcept) {
  return +[](Rest... rest) noexcept { return Function(nullptr, rest...); };
}
template <auto Function>
constexpr auto in_default = without_domain<Function>(Function);

// As nvtxDetail/nvtxExtTypes.h has it.
struct extension {
  struct segment {
    std::size_t id, size;
    std::intptr_t* slots;
  };
  std::uint16_t version, size, module, compatibility;
  std::size_t segment_count;
  segment* segments;
};

class function_table {
 public:
  function_table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  template <class Function>
  void set(unsigned id, Function* function) {
    if (id < size_ && slots_[id] != nullptr) *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

}  // namespace

bool attach_nvtx(const void* (*get_export_table)(std::uint32_t)) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return false;
  using attributes = const nvtxEventAttributes_t*;

  using narrow = const char*;
  using wide = const wchar_t*;

  function_table core(*callbacks, NVTX_CB_MODULE_CORE);
  core.set(NVTX_CBID_CORE_RangePushA, in_default<&push_in<narrow>>);
  core.set(NVTX_CBID_CORE_RangePushW, in_default<&push_in<wide>>);
  core.set(NVTX_CBID_CORE_RangePushEx, in_default<&push_in<attributes>>);
  core.set(NVTX_CBID_CORE_RangePop, in_default<&pop_in>);
  core.set(NVTX_CBID_CORE_RangeStartA, in_default<&start_in<narrow>>);
  core.set(NVTX_CBID_CORE_RangeStartW, in_default<&start_in<wide>>);
  core.set(NVTX_CBID_CORE_RangeStartEx, in_default<&start_in<attributes>>);
  core.set(NVTX_CBID_CORE_RangeEnd, in_default<&end_in>);
  core.set(NVTX_CBID_CORE_MarkA, in_default<&mark_in<narrow>>);
  core.set(NVTX_CBID_CORE_MarkW, in_default<&mark_in<wide>>);
  core.set(NVTX_CBID_CORE_MarkEx, in_default<&mark_in<attributes>>);
  core.set(NVTX_CBID_CORE_NameCategoryA, in_default<&name_category<narrow>>);
  core.set(NVTX_CBID_CORE_NameCategoryW, in_default<&name_category<wide>>);

  function_table domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_in<attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_in<attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, &mark_in<attributes>);
  domains.set(NVTX_CBID_CORE2_DomainNameCategoryA, &name_category<narrow>);
  domains.set(NVTX_CBID_CORE2_DomainNameCategoryW, &name_category<wide>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, in_default<&register_string<narrow>>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, in_default<&register_string<wide>>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<narrow>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<wide>);
  return true;
}

bool attach_nvtx_extension(void* module) {
  const auto& given = *static_cast<const extension*>(module);
  constexpr unsigned payloads = 2, first_with_these_schemas = 0x103;
  if (given.module != payloads || given.compatibility >> 8 != 1 || given.segment_count == 0) return false;
  const auto set = [&](std::size_t id, auto* function) {
    if (id < given.segments->size) given.segments->slots[id] = reinterpret_cast<std::intptr_t>(function);
  };
  if (given.compatibility >= first_with_these_schemas) set(0, &register_schema);
  set(2, &mark_in<const nvtx_payload*, std::size_t>);
  set(3, &push_in<const nvtx_payload*, std::size_t>);
  set(4, &pop_with);
  set(5, &start_in<const nvtx_payload*, std::size_t>);
  set(6, &end_with);
  set(7, +[](nvtxDomainHandle_t /*unused*/) noexcept { return std::uint8_t{1}; });  // nvtxDomainIsEnabled
  return true;
}

void forget_nvtx_ranges() { ranges = new started_ranges; }

}  // namespace kernlight::cuda
