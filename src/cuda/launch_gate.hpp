#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "sync/soon.hpp"

namespace kernlight::cuda {

// Keeps launches out of CUPTI while its records are switched or fetched. A forced flush takes away the buffer into
// which a launch is writing. After that CUPTI 13.0 never frees another record on the GPU, and every flush searches them
// all.
//
// Both sides give up after a while, because a launch can wait for the GPU, and that risk is better than a deadlock.
class launch_gate {
 public:
  // Returns the ticket for `leave`.
  std::uint32_t enter() {
    for (;;) {
      const bool is_open = !closed_ || wait_until_open();
      const std::uint32_t ticket = round_of(state_++);
      if (!is_open || !closed_) return ticket;
      leave(ticket);
    }
  }
  void leave(std::uint32_t ticket) {
    if (!was_used_) was_used_ = true;
    for (std::uint64_t seen = state_; round_of(seen) == ticket && !state_.compare_exchange_weak(seen, seen - 1);) {
    }
  }
  bool empties_within(std::chrono::milliseconds patience = usual_patience) {
    return sync::soon([&] { return static_cast<std::uint32_t>(state_) == 0; }, patience);
  }
  // Forgets who is inside: without callbacks, they left unseen.
  void reset() { state_ = std::uint64_t{round_of(state_) + 1} << 32; }

  struct opener {
    void operator()(launch_gate* gate) const { gate->closed_ = false; }
  };
  // It is closed for as long as the result lives. One thread at a time may close it. `others` have launched so far.
  [[nodiscard]] auto close(unsigned others) {
    closed_ = true;
    empties_within();
    // CUPTI goes on with a launch for a moment after its last callback, or for longer if the thread is descheduled
    // there. Only its next launch shows that it is through.
    if (was_used_.exchange(false)) std::this_thread::sleep_for(std::chrono::microseconds(100));
    sync::soon([&] { return waiting_ == 0 || waiting_ >= others; }, std::chrono::milliseconds(5));
    return std::unique_ptr<launch_gate, opener>(this);
  }

 private:
  static constexpr std::chrono::milliseconds usual_patience{100};

  static std::uint32_t round_of(std::uint64_t state) { return static_cast<std::uint32_t>(state >> 32); }

  [[gnu::noinline]] bool wait_until_open() {
    ++waiting_;
    const bool is_open = sync::soon([&] { return !closed_; }, usual_patience);
    --waiting_;
    return is_open;
  }

  std::atomic<std::uint64_t> state_ = std::uint64_t{1} << 32;  // the round, which is never 0, and how many are inside
  std::atomic<bool> closed_ = false, was_used_ = false;
  std::atomic<unsigned> waiting_ = 0;
};

}  // namespace kernlight::cuda
