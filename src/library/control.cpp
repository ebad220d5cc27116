#include "library/control.hpp"

#include <fmt/format.h>

#include <cstring>

#include "record/control_socket.hpp"
#include "record/signals.hpp"
#include "text/figures.hpp"
#include "text/say.hpp"

namespace kernlight::detail {

using record::control_request;
using record::control_socket;
using record::u64;

class control_listeners::listener {
 public:
  listener(const record::session_info& session, target to)
      : socket(control_socket::listen_at(address_of(session))), session_(session.id), to_(to) {}

  void run() {
    // The program may close the socket, which does not end a wait.
    constexpr u64 longest_ms = 60'000;
    while (socket) {
      const u64 left_ms = (stop_at_ - std::min(stop_at_, record::now_ns()) + 999'999) / 1'000'000;
      const bool is_called = socket.wait(static_cast<int>(stop_at_ == 0 ? longest_ms : std::min(left_ms, longest_ms)));
      if (state expected = state::waiting; !state_.compare_exchange_strong(expected, state::busy)) return;
      if (stop_at_ != 0 && record::now_ns() >= stop_at_) answer({control_request::verb::stop});
      if (is_called) serve(socket.accept());
      if (state expected = state::busy; !state_.compare_exchange_strong(expected, state::waiting)) return;
    }
  }

  // Whether its thread is sure to end. A busy one may be waiting for a lock that the caller holds.
  bool close() { return state_.exchange(state::closed) == state::waiting && socket.shut_down(); }

  control_socket socket;

 private:
  enum class state : std::uint8_t { waiting, busy, closed };

  // Containers may share a network and yet have the same process ids.
  static record::control_address address_of(const record::session_info& session) {
    const std::filesystem::path& main = session.plan.main_path;
    return {record::control_address::key_of(main.parent_path(), format::hash(main.filename().native())), geteuid(),
            fmt::format("{}-{:x}", getpid(), record::now_ns())};
  }

  void serve(const control_socket& caller) {
    // If the program has used up its descriptors, the call stays pending.
    if (!caller) return std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!caller.peer_is_own_user()) return;
    control_request asked;
    const std::string packet = caller.receive(1000);
    if (packet.size() == sizeof asked) std::memcpy(&asked, packet.data(), sizeof asked), caller.send(answer(asked));
  }

  std::string answer(const control_request& asked) try {
    using enum control_request::verb;
    if (asked.what == start || asked.what == stop) {
      stop_at_ = 0;
      to_.set_active(session_, asked.what == start);
      if (asked.what == start && asked.duration_ns != 0) stop_at_ = record::now_ns() + asked.duration_ns;
    }
    if (asked.what != snapshot) return describe_state();
    const auto saved = to_.recorder().snapshot_if_any(session_);
    return saved ? "saved " + saved->string() : "has recorded nothing";
  } catch (const std::exception& error) {
    return record::control_failure + std::string(error.what());
  }

  std::string describe_state() const {
    for (const record::session_info& each : to_.recorder().sessions()) {
      if (each.id != session_) continue;
      if (!each.active) return "idle";
      const u64 budget = each.plan.options.retention.overhead_ppm, now = record::now_ns();
      return fmt::format("recording{}{}",
                         budget == 0 ? "" : fmt::format(" within {}%", static_cast<double>(budget) / 1e4),
                         stop_at_ > now ? fmt::format(", for {} more", text::duration(stop_at_ - now)) : "");
    }
    return record::control_failure + std::string("its session has just ended.");
  }

  record::session_id session_;
  target to_;
  std::atomic<state> state_ = state::waiting;
  u64 stop_at_ = 0;
};

void control_listeners::follow() {
  std::vector<std::unique_ptr<std::thread>> ending;
  sync::guard lock(mutex_);
  const std::vector<record::session_info> open = to_.recorder().sessions();
  for (auto entry = all_.begin(); entry != all_.end();) {
    if (std::ranges::count(open, entry->first, &record::session_info::id) > 0) {
      ++entry;
      continue;
    }
    auto& [its, thread] = entry->second;
    if (thread) its->close() ? ending.push_back(std::move(thread)) : thread->detach();
    entry = all_.erase(entry);
  }
  for (const record::session_info& session : open) {
    if (all_.contains(session.id)) continue;
    const auto made = std::make_shared<listener>(session, to_);
    const int code = errno;
    auto& thread = all_.try_emplace(session.id, made, nullptr).first->second.second;
    if (made->socket) {
      thread = std::make_unique<std::thread>(record::start_thread("kernlight-ctl", [made] { made->run(); }));
    } else if (session.plan.options.retention.starts_idle) {
      text::say(
          fmt::format("`kernlight control` cannot reach this process: {}. Allow Unix sockets, or do without --idle.",
                      std::strerror(code)));
    }
  }
  lock.unlock();
  for (const auto& thread : ending) thread->join();
}

void control_listeners::abandon() {
  for (auto& [id, entry] : all_) {
    entry.first->socket.close();
    static_cast<void>(entry.second.release());  // NOLINT(bugprone-unused-return-value): it does not exist here
  }
  all_.clear();
}

}  // namespace kernlight::detail
