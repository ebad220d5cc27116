#pragma once

#pragma GCC visibility push(default)
#include <cupti.h>
#pragma GCC visibility pop

#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace fake {

// What CUPTI knows, and forgets in cuptiFinalize.
struct cupti_state {
  bool attached = false, subscribed = false;
  CUpti_CallbackFunc callback = nullptr;
  void* callback_data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::uint8_t* buffer = nullptr;
  std::size_t capacity = 0, used = 0, dropped = 0;
  bool holds_unfinished = false;
  bool is_sampling = false;
  std::vector<const char*> sampled;
  std::size_t dropped_samples = 0;
  std::uint32_t correlation = 0;
  std::set<std::string> names;  // records point into these
};

inline std::recursive_mutex& mutex = *new std::recursive_mutex;
inline cupti_state& cupti = *new cupti_state;

inline std::atomic<bool> is_making_context = false;
inline std::atomic<int> launches_under_way = 0, launches_cut = 0, finalizations = 0;
// The second counts those that cost a thread its later records in the real CUPTI.
inline std::atomic<int> waits_under_way = 0, unsafe_switches = 0;
// To unsubscribe or finalize during one crashes the real CUPTI, and counts as an unsafe switch.
inline std::atomic<int> callbacks_under_way = 0;

struct kernel_run {
  std::string name;
  std::uint64_t start, end;
};
// While PM sampling has the counters, it keeps the kernels that it may yet sample.
inline bool is_counting = false;
inline std::vector<kernel_run>& runs = *new std::vector<kernel_run>;

// Every record takes this much of a buffer.
inline constexpr std::size_t record_bytes = 256;

CUcontext the_context();
// `run` plays the kernel, under the lock.
void launch_function(const char* name, CUfunction function, std::uint64_t ns,
                     const std::function<void(std::uint64_t grid_id)>& run, std::uint32_t stream = 7);
void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
void hand_over_buffer();
void append_record(const void* record, std::size_t size, bool finished);

}  // namespace fake
