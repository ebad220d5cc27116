// Answers `kernlight control`, on a thread for each session.
#pragma once

#include <map>
#include <memory>
#include <thread>

#include "record/recorder.hpp"

namespace kernlight::detail {

class control_listeners {
 public:
  // Both are called on a listener's thread, and may throw.
  struct target {
    record::recorder& (*recorder)();
    void (*set_active)(record::session_id session, bool active);
  };
  explicit control_listeners(target to) : to_(to) {}

  // Gives each open session a listener, and takes away all others.
  void follow() EXCLUDES(mutex_);

  // Hold it across a fork. The child then calls `abandon`, or its sockets would outlive their listeners.
  sync::mutex& mutex() { return mutex_; }
  void abandon() NOT_ANALYSED;

 private:
  class listener;

  target to_;
  sync::mutex mutex_{sync::level::listeners};
  std::map<record::session_id, std::pair<std::shared_ptr<listener>, std::unique_ptr<std::thread>>> all_
      GUARDED_BY(mutex_);
};

}  // namespace kernlight::detail
