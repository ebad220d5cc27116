#pragma once

#include <chrono>
#include <thread>

namespace kernlight::sync {

// Whether `is_so` comes to hold within that time. It polls, so it is for short waits on threads that cannot notify.
bool soon(auto&& is_so, std::chrono::nanoseconds patience) {
  if (is_so()) [[likely]]
    return true;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    if (is_so()) return true;
  }
  return false;
}

}  // namespace kernlight::sync
