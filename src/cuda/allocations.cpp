#include "cuda/allocations.hpp"

#include "cuda/callers.hpp"
#include "cuda/device_memory.hpp"
#include "record/events.hpp"
#include "text/scan.hpp"

namespace kernlight::cuda {
namespace {

using format::allocator;
using format::memory_action;
using record::memory_event;
using record::u64;

// Every parameter that is read here is one word wide, and so are those before it.
template <class T = u64>
T parameter(const CUpti_CallbackData& data, std::size_t place) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  std::memcpy(static_cast<void*>(&value), static_cast<const u64*>(data.functionParams) + place, sizeof value);
  return value;
}

u64 result_at(const CUpti_CallbackData& data, std::size_t place) { return *parameter<const u64*>(data, place); }

record::u32 key_of(CUcontext context) { return record::low(reinterpret_cast<std::uintptr_t>(context) >> 4); }

}  // namespace

// The calls without a version in their name, where there is one with, have parameters of 32 bits.
allocation_calls::call allocation_calls::classify(std::string_view name) {
  using enum call;
  static constexpr std::array<std::pair<std::string_view, call>, 16> known = {{
      {"cuMemAlloc_v2", allocate},
      {"cuMemAllocPitch_v2", allocate_pitched},
      {"cuMemAllocAsync", allocate_from_pool},
      {"cuMemAllocFromPoolAsync", allocate_from_pool},
      {"cuMemAllocManaged", allocate_managed},
      {"cuMemAllocHost_v2", allocate_pinned},
      {"cuMemHostAlloc", allocate_pinned},
      {"cuMemHostRegister_v2", pin},
      {"cuMemCreate", create},
      {"cuMemMap", map},
      {"cuMemRelease", drop_handle},
      {"cuMemUnmap", unmap},
      {"cuMemFree_v2", free},
      {"cuMemFreeAsync", free},
      {"cuMemFreeHost", free},
      {"cuMemHostUnregister", free},
  }};
  const auto* found =
      std::ranges::find(known, text::before(name, "_ptsz"), [](const auto& each) { return each.first; });
  return found == known.end() ? none : found->second;
}

void allocation_calls::before(call which, const CUpti_CallbackData& data) {
  if (!record::wants_memory()) return record::miss_memory(memory_event::of_driver);
  if (which == call::drop_handle) {
    const sync::guard lock(mutex_);
    unmapped_.erase(parameter(data, 0));
  } else if ((which == call::free || which == call::unmap) && parameter(data, 0) != 0) {
    record::add_memory_event({.address = parameter(data, 0),
                              .bytes = which == call::unmap ? parameter(data, 1) : 0,
                              .site = record::site_of_allocation(),
                              .action = memory_action::release,
                              .from = allocator::device});
  }
}

// False if it makes no row.
bool allocation_calls::describe(call which, const CUpti_CallbackData& data, bool succeeded, memory_event& event) {
  const bool gives_address = which != call::pin && which != call::map;
  event.address = !succeeded ? 0 : gives_address ? result_at(data, 0) : parameter(data, 0);
  event.bytes = which != call::allocate_pitched ? parameter(data, 1)
                : succeeded                     ? result_at(data, 1) * parameter(data, 3)
                                                : parameter(data, 2) * parameter(data, 3);
  event.from = which == call::allocate_from_pool                      ? allocator::pool
               : which == call::allocate_managed                      ? allocator::managed
               : which == call::allocate_pinned || which == call::pin ? allocator::pinned
                                                                      : allocator::device;
  std::optional<unsigned> device = current_device();
  if (which == call::create || which == call::map) {
    physical made;
    const sync::guard lock(mutex_);
    if (which == call::create) {
      const CUmemLocation& place = parameter<const CUmemAllocationProp*>(data, 2)->location;
      if (place.type == CU_MEM_LOCATION_TYPE_DEVICE && std::cmp_less(place.id, format::max_devices))
        made.device = place.id;
      if (succeeded) return unmapped_[event.address] = made, false;
    } else {
      const auto known = unmapped_.extract(parameter(data, 3));
      if (known.empty()) return false;
      made = known.mapped();
    }
    event.from = made.device ? allocator::mapped : allocator::pinned;
    event.context = 0;
    if (made.device) device = made.device;
  }
  event.device = static_cast<std::uint16_t>(device.value_or(0));
  return event.bytes != 0;
}

void allocation_calls::after(call which, const CUpti_CallbackData& data, bool is_capturing) {
  if (which >= call::drop_handle || !record::wants_memory()) return;
  const CUresult result = *static_cast<const CUresult*>(data.functionReturnValue);
  const bool succeeded = result == CUDA_SUCCESS;
  memory_event event{.context = key_of(data.context),
                     .action = succeeded ? memory_action::allocate : memory_action::fail};
  if ((!succeeded && result != CUDA_ERROR_OUT_OF_MEMORY) || !describe(which, data, succeeded, event)) return;
  event.site = record::site_of_allocation();
  const native_caller caller = caller_of_cuda();
  const bool is_cut_into_tensors =
      caller.is_caching_allocator && (event.from == allocator::device || event.from == allocator::mapped);
  if (is_cut_into_tensors) {
    event.from = event.from == allocator::mapped ? allocator::expandable_segment : allocator::segment;
    event.flags = is_capturing ? format::allocation::of_graph : 0;
    return record::add_memory_event(event);  // after a failure it frees its cache and tries again
  }
  event.owner = caller.frames;
  if (!succeeded) return record::add_memory_failure(event, read_memory_closely(event.device));
  record::add_memory_event(event);
  read_memory_if_due(event.device);
}

void allocation_calls::context_ending(CUcontext context) {
  if (!record::wants_memory()) return record::miss_memory(memory_event::of_driver);
  record::add_memory_event({.context = key_of(context), .what = memory_event::type::context_end});
}

}  // namespace kernlight::cuda
