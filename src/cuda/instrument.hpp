#pragma once

#include <set>

#include "cuda/libraries.hpp"
#include "record/recorder.hpp"
#include "record/waits.hpp"
#include "text/say.hpp"

namespace kernlight::cuda {

// A source of records beside the tracing of launches, which runs while the options of some session ask for it.
//
//   follow (open) --> before_work, before_kernel (launch) --> settle, take_records (drain) --> close
//
// None of these throws. A failure is told once, and the rest of the recording goes on.
class instrument {
 public:
  struct circumstances {
    bool gpu_is_quiet;
    bool cupti_came_first;  // it has been attached before this call
  };

  struct work {
    CUcontext context;
    bool is_capturing;
    std::uint64_t ctas;  // 0 for a transfer, and the most for a graph
  };

  explicit instrument(record::recorder& recorder) : recorder_(recorder) {}
  virtual ~instrument() = default;

  // The modes of the open sessions, whenever those have changed. If a session has ended, `settle` came first.
  virtual void follow(const modes::selection& open, circumstances now) noexcept = 0;
  [[nodiscard]] bool is_wanted() const { return wanted_.load(std::memory_order_relaxed); }

  // On the launching thread, while it is wanted: for work of any kind, and then for a kernel whose module is loaded.
  virtual void before_work(const work& /*next*/) noexcept {}
  virtual void before_kernel(CUfunction /*function*/, const char* /*name*/, CUstream /*stream*/) noexcept {}
  // These come whether it is wanted or not. With `wants_modules`, each launch shows its module again.
  [[nodiscard]] virtual bool wants_modules() const { return false; }
  virtual void module_seen(std::uint32_t /*id*/, std::string_view /*cubin*/, bool /*is_loading*/) noexcept {}
  virtual void module_unloading(std::uint32_t /*id*/) noexcept {}
  virtual void context_ending(CUcontext context) noexcept = 0;

  // Those that it knows of without CUPTI, whose work must finish before `settle`.
  virtual std::vector<CUcontext> contexts() { return {}; }
  // Hands over all that there is.
  virtual void settle(bool gpu_is_quiet) noexcept = 0;
  // As in `gpu_source`.
  virtual std::function<void(record::collector&)> take_records() {
    return [](record::collector& /*to*/) {};
  }

  // Another profiler is about to take CUPTI.
  virtual void yield() noexcept {}
  // After the last session. Memory that a kernel may still write to is freed only if `gpu_is_quiet`.
  virtual void close(bool gpu_is_quiet) noexcept = 0;

 protected:
  // Every session gets the note, and the user reads each message once.
  void tell(const std::string& problem, record::u64 flags = format::note::gap) {
    recorder_.note(problem, flags);
    const sync::guard lock(told_mutex_);
    if (told_.insert(problem).second) text::say(problem);
  }

  // For the time in which a launch is held up, so that steps do not blame it on the program.
  class setting_up {
   public:
    setting_up() = default;
    ~setting_up() { record::add_wait(format::wait_cause::recording, "kernlight sets up sampling", since_); }
    setting_up(const setting_up&) = delete;
    setting_up& operator=(const setting_up&) = delete;

   private:
    record::u64 since_ = record::now_ns();
  };

  record::recorder& recorder_;
  std::atomic<bool> wanted_ = false;

 private:
  sync::mutex told_mutex_;
  std::set<std::string> told_ GUARDED_BY(told_mutex_);
};

}  // namespace kernlight::cuda
