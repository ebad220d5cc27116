#include "library/profiler_calls.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <vector>

#include "library/loaded_object.hpp"

namespace kernlight::detail {
namespace {

constexpr std::array names = {"cuProfilerStop", "cuProfilerStart"};
// The runtime has a few hundred kilobytes of variables.
constexpr std::size_t most_searched_bytes = 16U << 20;

std::atomic<void (*)(bool)> listener = nullptr;
std::array<std::atomic<void*>, 2> real_calls;

template <bool Starts>
CUresult watched_call() {
  listener.load()(Starts);
  return reinterpret_cast<CUresult (*)()>(real_calls[Starts].load())();
}

}  // namespace

void watch_profiler_calls(void (*tell)(bool starts)) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (driver == nullptr) return;
  listener = tell;
  const auto look_up =
      reinterpret_cast<CUresult (*)(const char*, void**, int, cuuint64_t, void*)>(dlsym(driver, "cuGetProcAddress_v2"));
  std::vector<loaded_object::redirection> all;
  for (const bool starts : {false, true}) {
    const char* name = names[starts ? 1 : 0];
    void *exported = dlsym(driver, name), *given = nullptr;
    if (exported == nullptr) return;
    real_calls[starts ? 1 : 0] = exported;
    void* ours = reinterpret_cast<void*>(starts ? watched_call<true> : watched_call<false>);
    all.push_back({name, exported, ours});
    if (look_up != nullptr && look_up(name, &given, 4000, 0, nullptr) == CUDA_SUCCESS)
      all.push_back({name, given, ours});
  }
  loaded_object::for_each([&](const loaded_object& each) {
    if (each.holds(all[0].real) || each.holds(&listener) || each.name().find("libcupti") != std::string_view::npos)
      return;
    if (each.name().empty()) each.redirect(all);
    each.replace_pointers(all, each.name().empty() ? 64 * most_searched_bytes : most_searched_bytes);
  });
}

}  // namespace kernlight::detail
