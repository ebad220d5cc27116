#pragma once

#include <pthread.h>

#include <memory>
#include <string>
#include <vector>

#include "format/bytes.hpp"
#include "record/event_queue.hpp"
#include "record/frame.hpp"
#include "record/names.hpp"
#include "record/site_stack.hpp"
#include "sync/mutex.hpp"

namespace kernlight::record {

struct thread_state : std::enable_shared_from_this<thread_state> {
  explicit thread_state(block_pool& pool);

  std::vector<frame>& frames(lane which) { return lanes[static_cast<std::size_t>(which)]; }

  // Only the thread itself touches its lanes.
  event_queue queue;
  std::array<std::vector<frame>, 2> lanes;
  std::array<const name_table::entry*, 256> recent_scopes{};
  site_stack sites;

  // The next launch of this kernel belongs to that operation.
  u32 operation_kernel = 0;
  position operation;
  // The same for calls. There are two, because a hook may launch a kernel of its own in between.
  struct expected_call {
    u32 kernel = 0;
    format::byte_buffer packed;
  };
  std::array<expected_call, 2> calls;
  const expected_call* launched_call = nullptr;  // that of the latest launch

  bool is_in_collective = false;

  // Only the collector touches it: the pieces of a text, which may come in different drains.
  mutable std::string gathered_text;

  u64 id;
  std::string name;
  bool borrows_position = false;  // it runs PyTorch's backward pass for other threads
  std::atomic<bool> ended = false;

  // Scopes of this thread that another thread has closed. The owner drops them when it next looks.
  std::atomic<bool> has_stale = false;
  sync::mutex stale_mutex;
  std::vector<owner_id> stale GUARDED_BY(stale_mutex);
  // The same for calls, by their key and start.
  std::atomic<bool> has_ended_calls = false;
  std::vector<std::pair<const void*, u64>> ended_calls GUARDED_BY(stale_mutex);
};

// The threads that have recorded, until the collector has drained them after their end.
class thread_registry {
 public:
  thread_registry(u32 pool_blocks, std::function<void()> wake) : pool_(pool_blocks, std::move(wake)) {}

  // Makes this the registry that threads join. In a forked child, the calling thread keeps its position.
  void install();

  std::vector<std::shared_ptr<thread_state>> snapshot();
  void remove(const std::vector<const thread_state*>& drained);

  static thread_state& join();

 private:
  block_pool pool_;
  sync::mutex mutex_;
  std::vector<std::shared_ptr<thread_state>> threads_ GUARDED_BY(mutex_);
};

extern constinit thread_local thread_state* current_thread;

inline thread_state& this_thread() {
  if (thread_state* known = current_thread) [[likely]]
    return *known;
  return thread_registry::join();
}

}  // namespace kernlight::record
