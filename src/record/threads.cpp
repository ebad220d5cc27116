#include "record/threads.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <unordered_set>
#include <utility>

#include "record/scopes.hpp"
#include "sync/thread_id.hpp"

namespace kernlight::record {
namespace {

thread_registry* installed = nullptr;

void end_thread(void* /*unused*/) {
  thread_state* thread = current_thread;
  if (thread == nullptr) return;
  close_all(*thread);
  current_thread = nullptr;
  thread->ended.store(true, std::memory_order_release);
}

// A key's destructor runs after those of `thread_local` objects, which may still close scopes.
pthread_key_t end_of_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, end_thread);
    return created;
  }();
  return key;
}

}  // namespace

constinit thread_local thread_state* current_thread = nullptr;

thread_state::thread_state(block_pool& pool) : queue(pool), id(static_cast<u64>(sync::thread_id())) {
  std::array<char, 17> text{};
  prctl(PR_GET_NAME, text.data());
  name = text.data();
  borrows_position = name.starts_with("pt_autograd");
  for (auto& frames : lanes) frames.reserve(32);
}

void thread_registry::install() {
  installed = this;
  end_of_thread();
  if (thread_state* in_parent = std::exchange(current_thread, nullptr)) {
    thread_state& here = join();
    here.lanes = in_parent->lanes;
    for (frame& each : here.frames(lane::scope)) each.audience = 0;
  }
}

thread_state& thread_registry::join() {
  const auto thread = std::make_shared<thread_state>(installed->pool_);
  {
    const sync::guard lock(installed->mutex_);
    installed->threads_.push_back(thread);
  }
  pthread_setspecific(end_of_thread(), thread.get());
  current_thread = thread.get();
  return *thread;
}

std::vector<std::shared_ptr<thread_state>> thread_registry::snapshot() {
  const sync::guard lock(mutex_);
  return threads_;
}

void thread_registry::remove(const std::vector<const thread_state*>& drained) {
  if (drained.empty()) return;
  const std::unordered_set<const thread_state*> gone(drained.begin(), drained.end());
  const sync::guard lock(mutex_);
  std::erase_if(threads_, [&](const auto& thread) { return gone.contains(thread.get()); });
}

}  // namespace kernlight::record
