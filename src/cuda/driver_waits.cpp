#include "cuda/driver_waits.hpp"

#include <algorithm>

#include "text/scan.hpp"

namespace kernlight::cuda {
namespace {

// An asynchronous call that only queues its work takes a few microseconds.
constexpr record::u32 longer_than_queueing_ns = 25'000, longer_than_launching_ns = 200'000;

}  // namespace

std::optional<driver_wait> driver_wait::of_call(std::string_view name) {
  using enum format::wait_cause;
  name = text::before(name, "_");
  const auto is_one_of = [&](std::initializer_list<std::string_view> all) { return std::ranges::count(all, name) > 0; };
  const record::u32 least = name.ends_with("Async") ? longer_than_queueing_ns : 0;
  if (is_one_of({"cuStreamSynchronize", "cuCtxSynchronize", "cuEventSynchronize"})) return {{name, synchronization}};
  if (name.starts_with("cuMemcpy")) {
    const bool stays_on_device = name.starts_with("cuMemcpyDtoD") || name.starts_with("cuMemcpyPeer");
    return stays_on_device ? std::nullopt : std::optional<driver_wait>({name, synchronization, least});
  }
  if (name.starts_with("cuMemAlloc") || name.starts_with("cuMemFree") ||
      is_one_of({"cuMemHostAlloc", "cuMemHostRegister", "cuMemHostUnregister", "cuMemCreate", "cuMemRelease",
                 "cuMemMap", "cuMemUnmap", "cuMemSetAccess", "cuMemPoolTrimTo"})) {
    return {{name, allocation, least}};
  }
  if (name.starts_with("cuModuleLoad") || name.starts_with("cuLibraryLoad"))
    return {{name, compilation, longer_than_queueing_ns}};
  return std::nullopt;
}

driver_wait driver_wait::of_first_launch() {
  return {"loading a kernel", format::wait_cause::compilation, longer_than_launching_ns};
}

}  // namespace kernlight::cuda
