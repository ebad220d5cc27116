// Mutexes that Clang's thread-safety analysis understands, and the order in which they nest.
//
// The analysis checks what each mutex guards, and the order within a class. It cannot follow a call into another class,
// so each mutex also has a level, which builds with a sanitizer check at every lock.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#ifdef __clang__
#define KERNLIGHT_ANALYSED(what) __attribute__((what))
#else
#define KERNLIGHT_ANALYSED(what)
#endif
#define GUARDED_BY(mutex) KERNLIGHT_ANALYSED(guarded_by(mutex))
#define ACQUIRED_AFTER(...) KERNLIGHT_ANALYSED(acquired_after(__VA_ARGS__))
#define REQUIRES(...) KERNLIGHT_ANALYSED(requires_capability(__VA_ARGS__))
#define EXCLUDES(...) KERNLIGHT_ANALYSED(locks_excluded(__VA_ARGS__))
#define ACQUIRES(...) KERNLIGHT_ANALYSED(acquire_capability(__VA_ARGS__))
#define RELEASES(...) KERNLIGHT_ANALYSED(release_capability(__VA_ARGS__))
// For code around a fork, where a lock is taken in one handler and released in another.
#define NOT_ANALYSED KERNLIGHT_ANALYSED(no_thread_safety_analysis)

namespace kernlight::sync {

// Outermost first. A thread may wait for a mutex only while all that it holds come earlier. To join a thread is to wait
// for every mutex that the thread may wait for.
enum class level : std::uint8_t {
  hook_changes,  // held while the user's hooks run; it is recursive
  session_control,
  pacer,
  tracer,
  probe_arming,
  probe_draining,
  counting,
  sampling,
  collecting,
  hook_table,
  triton_launches,
  cuda_launches,
  listeners,
  torch_callback,
  session_table,
  leaf,  // nothing is locked under it
};

#ifdef KERNLIGHT_CHECKS_LOCK_ORDER
inline constexpr bool checks_order = true;
#else
inline constexpr bool checks_order = false;
#endif
constinit inline thread_local unsigned held_levels = 0;

template <class Native>
class KERNLIGHT_ANALYSED(capability("mutex")) basic_mutex {
 public:
  explicit basic_mutex(level place = level::leaf) : bit_(1U << static_cast<unsigned>(place)) {}

  void lock() ACQUIRES() {
    if (checks_order && held_levels >= (is_recursive ? 2 * bit_ : bit_)) {
      std::fprintf(stderr, "a mutex of level %#x was locked under those of %#x\n", bit_, held_levels);
      std::abort();
    }
    native_.lock();
    note_held(true);
  }
  bool try_lock() KERNLIGHT_ANALYSED(try_acquire_capability(true)) { return note_held(native_.try_lock()); }
  // By the system's clock, because ThreadSanitizer does not see a wait by the steady one.
  bool try_lock_for(std::chrono::milliseconds patience) KERNLIGHT_ANALYSED(try_acquire_capability(true)) {
    return note_held(native_.try_lock_until(std::chrono::system_clock::now() + patience));
  }
  void unlock() RELEASES() {
    if (checks_order) held_levels &= ~bit_;
    native_.unlock();
  }

  // For a lambda that runs under its caller's lock, which the analysis cannot see.
  void assume_held() const KERNLIGHT_ANALYSED(assert_capability()) {}

 private:
  static constexpr bool is_recursive = std::is_same_v<Native, std::recursive_mutex>;

  bool note_held(bool is_held) {
    if (checks_order && is_held) held_levels |= bit_;
    return is_held;
  }

  Native native_;
  unsigned bit_;
};

using mutex = basic_mutex<std::mutex>;
using timed_mutex = basic_mutex<std::timed_mutex>;
using recursive_mutex = basic_mutex<std::recursive_mutex>;

template <class Mutex>
class KERNLIGHT_ANALYSED(scoped_lockable) guard {
 public:
  explicit guard(Mutex& held) ACQUIRES(held) : mutex_(held) { held.lock(); }
  guard(Mutex& held, std::adopt_lock_t /*unused*/) REQUIRES(held) : mutex_(held) {}
  ~guard() RELEASES() {
    if (is_held_) mutex_.unlock();
  }
  guard(const guard&) = delete;
  guard& operator=(const guard&) = delete;

  void unlock() RELEASES() {
    is_held_ = false;
    mutex_.unlock();
  }
  void lock() ACQUIRES() {
    mutex_.lock();
    is_held_ = true;
  }

 private:
  Mutex& mutex_;
  bool is_held_ = true;
};

}  // namespace kernlight::sync
