// Stands in for libc10_cuda, and tells the real libc10 of its blocks as that does. Each block has a segment of its own,
// which is kept for the next of that size.
#include <cstdint>
#include <map>
#include <mutex>

namespace c10 {
struct Device {
  std::int8_t type = 1, index = 0;
};
void reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t, std::size_t, Device);
void reportOutOfMemoryToProfiler(std::int64_t, std::size_t, std::size_t, Device);
}  // namespace c10

extern "C" char* fake_malloc(std::uint64_t bytes);

namespace {
std::mutex mutex;
std::multimap<std::int64_t, char*> cached;
std::map<char*, std::int64_t> live;
std::size_t allocated = 0, reserved = 0;
}  // namespace

extern "C" char* allocate(std::int64_t bytes) {
  const std::lock_guard lock(mutex);
  const auto unused = cached.extract(bytes);
  char* block = unused ? unused.mapped() : fake_malloc(bytes);
  if (block == nullptr) return c10::reportOutOfMemoryToProfiler(bytes, allocated, reserved, {}), nullptr;
  reserved += unused ? 0 : bytes;
  allocated += live[block] = bytes;
  c10::reportMemoryUsageToProfiler(block, bytes, allocated, reserved, {});
  return block;
}

extern "C" void release(char* block) {
  const std::lock_guard lock(mutex);
  const std::int64_t bytes = live.extract(block).mapped();
  cached.emplace(bytes, block);
  allocated -= bytes;
  c10::reportMemoryUsageToProfiler(block, -bytes, allocated, reserved, {});
}
