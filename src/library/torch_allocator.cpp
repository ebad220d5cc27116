// libc10_cuda tells libc10 of each block, in case torch.profiler is on, and those calls are redirected. They have the
// block's true size and the allocator's totals. Its trace tracker has neither, and can never be taken off.
#include "library/torch_allocator.hpp"

#include <dlfcn.h>

#include "cuda/device_memory.hpp"
#include "library/loaded_object.hpp"
#include "record/losses.hpp"
#include "torch/abi.hpp"

namespace kernlight::detail {
namespace {

using format::memory_action;
using record::memory_event;
using record::u64;

void (*report_block)(void*, std::int64_t, std::size_t, std::size_t, torch::abi::device) = nullptr;
void (*report_failure)(std::int64_t, std::size_t, std::size_t, torch::abi::device) = nullptr;

// PyTorch holds the device's lock while it calls.
struct allocator_marks {
  u64 reserved = 0;
  u64 most_allocated = 0, most_reserved = 0;
  record::audience_id audience = 0;
};
std::array<allocator_marks, 128> marks_of_devices;

memory_event event_of(memory_action action, u64 bytes, u64 allocated, u64 reserved, torch::abi::device device) {
  return {.bytes = bytes,
          .allocated = allocated,
          .reserved = reserved,
          .site = record::site_of_allocation(),
          .device = static_cast<std::uint16_t>(device.index),
          .action = action};
}

[[gnu::noinline]] void note_peak(u64 allocated, u64 reserved, torch::abi::device device) {
  allocator_marks& marks = marks_of_devices[static_cast<std::uint8_t>(device.index)];
  const record::audience_id audience = record::current_audience.load(std::memory_order_relaxed);
  if (marks.audience != audience) marks = {.audience = audience};
  if (allocated <= marks.most_allocated && reserved <= marks.most_reserved) return;
  marks.most_allocated = std::max(marks.most_allocated, allocated);
  marks.most_reserved = std::max(marks.most_reserved, reserved);
  record::add_memory_event(event_of(memory_action::peak, 0, allocated, reserved, device));
}

void note_block(void* address, std::int64_t change, u64 allocated, u64 reserved, torch::abi::device device) noexcept
    try {
  if (device.index < 0) return;
  if (!record::wants_memory()) {
    if (change > 0 && record::wants_memory_peaks()) note_peak(allocated, reserved, device);
    return record::miss_memory(memory_event::of_tensors);
  }
  const auto index = static_cast<std::uint8_t>(device.index);
  record::add_block(reinterpret_cast<std::uintptr_t>(address), change, allocated, reserved, index);
  if (change > 0 && marks_of_devices[index].reserved != reserved) [[unlikely]]
    marks_of_devices[index].reserved = reserved, cuda::read_memory_if_due(index);
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

void on_block(void* address, std::int64_t change, std::size_t allocated, std::size_t reserved,
              torch::abi::device device) {
  note_block(address, change, allocated, reserved, device);
  report_block(address, change, allocated, reserved, device);
}

void on_failure(std::int64_t bytes, std::size_t allocated, std::size_t reserved, torch::abi::device device) {
  try {
    if (record::wants_memory_peaks() && device.index >= 0) {
      const memory_event event = event_of(memory_action::fail, static_cast<u64>(bytes), allocated, reserved, device);
      record::add_memory_failure(event, cuda::read_memory_closely(event.device));
    }
  } catch (const std::exception&) {
    record::count_loss(record::loss::memory);
  }
  report_failure(bytes, allocated, reserved, device);
}

}  // namespace

void watch_torch_allocator() {
  constexpr const char* block_symbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
  constexpr const char* failure_symbol = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";
  void* c10 = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  if (c10 == nullptr) return;
  void *block = dlsym(c10, block_symbol), *failure = dlsym(c10, failure_symbol);
  if (report_block == nullptr) {
    report_block = reinterpret_cast<decltype(report_block)>(block);
    report_failure = reinterpret_cast<decltype(report_failure)>(failure);
  }
  const std::array<loaded_object::redirection, 2> all = {
      {{block_symbol, block, reinterpret_cast<void*>(on_block)},
       {failure_symbol, failure, reinterpret_cast<void*>(on_failure)}}};
  loaded_object::for_each([&](const loaded_object& each) {
    if (each.name().find("libc10_cuda") != std::string_view::npos) each.redirect(all);
  });
}

}  // namespace kernlight::detail
