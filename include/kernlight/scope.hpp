#pragma once

#include <initializer_list>
#include <kernlight/export.hpp>
#include <kernlight/metric.hpp>
#include <span>
#include <string_view>

namespace kernlight {

/// A braced list or any contiguous range of metrics. It borrows them for the call.
class metric_list {
 public:
  metric_list() = default;
  metric_list(std::initializer_list<metric> list) : items_(list.begin(), list.size()) {}
  template <std::convertible_to<std::span<const metric>> Range>
  metric_list(const Range& range) : items_(range) {}

  [[nodiscard]] std::span<const metric> items() const noexcept { return items_; }

 private:
  std::span<const metric> items_;
};

/// Names the host time and the GPU work of this thread until it is destroyed. Scopes nest.
class KERNLIGHT_API scope {
 public:
  [[nodiscard]] explicit scope(std::string_view name, metric_list metrics = {}) noexcept;
  ~scope();
  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;

 private:
  bool open_;
};

/// A scope that also records its host time as the metric `cpu_time (ns)`.
class KERNLIGHT_API cpu_timed_scope {
 public:
  [[nodiscard]] explicit cpu_timed_scope(std::string_view name, metric_list metrics = {}) noexcept;
  ~cpu_timed_scope();
  cpu_timed_scope(const cpu_timed_scope&) = delete;
  cpu_timed_scope& operator=(const cpu_timed_scope&) = delete;

 private:
  bool open_;
};

/// While it lives, the innermost state is the last step of every launch's path, below all scopes.
class KERNLIGHT_API state {
 public:
  [[nodiscard]] explicit state(std::string_view name) noexcept;
  ~state();
  state(const state&) = delete;
  state& operator=(const state&) = delete;

 private:
  bool open_;
};

/// Opens a scope that `exit_scope` closes on the same thread.
KERNLIGHT_API void enter_scope(std::string_view name, metric_list metrics = {}) noexcept;

/// Closes the innermost scope that `enter_scope` opened. Throws std::invalid_argument, and closes
/// nothing, if there is none or if `name` is given and is not its name.
KERNLIGHT_API void exit_scope(std::string_view name = {}, metric_list metrics = {});

KERNLIGHT_API void enter_state(std::string_view name) noexcept;

/// Throws std::invalid_argument if `enter_state` has no state open on this thread.
KERNLIGHT_API void exit_state();

/// Marks the end of a step, such as one iteration of a training loop.
KERNLIGHT_API void step() noexcept;

}  // namespace kernlight
