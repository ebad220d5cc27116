// The driver's calls that allocate and release memory. The runtime's, and every library's, go through them.
#pragma once

#include <map>

#include "cuda/libraries.hpp"
#include "record/memory_log.hpp"

namespace kernlight::cuda {

class allocation_calls {
 public:
  enum class call : std::uint8_t {
    none,
    allocate,
    allocate_pitched,
    allocate_from_pool,
    allocate_managed,
    allocate_pinned,
    pin,
    create,
    map,
    drop_handle,
    unmap,
    free
  };
  static call classify(std::string_view name);

  // A release is noted as it begins, because another thread may get its address before it ends.
  void before(call which, const CUpti_CallbackData& data);
  void after(call which, const CUpti_CallbackData& data, bool is_capturing);
  static void context_ending(CUcontext context);

 private:
  bool describe(call which, const CUpti_CallbackData& data, bool succeeded, record::memory_event& event);

  // Physical memory counts from when it is first mapped, and an imported handle's is another process's.
  struct physical {
    std::optional<unsigned> device;  // none: on the host
  };
  sync::mutex mutex_;
  std::map<CUmemGenericAllocationHandle, physical> unmapped_ GUARDED_BY(mutex_);
};

}  // namespace kernlight::cuda
