// Hook points that a program defines for itself. With no callback, calling one is a load and a branch. With some, it
// takes no lock and allocates nothing. A call uses the callbacks that were there when it began.
#pragma once

#include <exception>
#include <functional>
#include <kernlight/callback_list.hpp>
#include <type_traits>

namespace kernlight {

/// Calls its callbacks in order. An exception from one ends the call and reaches the caller.
template <class... Args>
class event_hook {
 public:
  using callback = std::function<void(const Args&...)>;

  event_hook() = default;
  /// The definition is always the first callback.
  explicit event_hook(callback definition) { callbacks_.define(std::move(definition)); }

  /// Returns the callback's name. Throws std::invalid_argument if the name is taken.
  std::string add(callback function, placement where = {}) {
    return callbacks_.add(std::move(function), std::move(where));
  }
  /// Throws std::out_of_range if no callback has that name.
  void remove(const std::string& name) { callbacks_.remove(name); }

  void operator()(const Args&... args) const {
    if (!callbacks_.empty()) [[unlikely]]
      dispatch(args...);
  }

 private:
  void dispatch(const Args&... args) const {
    const typename detail::callback_list<callback>::reader present(callbacks_);
    for (const auto& each : present.all()) (*each.callback)(args...);
  }

  detail::callback_list<callback> callbacks_;
};

/// Runs a body inside the contexts of its callbacks, which are entered in order and left in reverse.
///
/// A callback enters by being called, and returns a manager that lives until the body has ended. If the manager has
/// `exit(std::exception_ptr)`, that is called first, with the exception in flight or null. It cannot suppress one.
template <class... Args>
class context_hook {
 public:
  context_hook() = default;
  /// The definition is always the first callback.
  template <std::invocable<const Args&...> Function>
  explicit context_hook(Function definition) {
    callbacks_.define(wrap(std::move(definition)));
  }

  /// Returns the callback's name. Throws std::invalid_argument if the name is taken.
  template <std::invocable<const Args&...> Function>
  std::string add(Function function, placement where = {}) {
    return callbacks_.add(wrap(std::move(function)), std::move(where));
  }
  /// Throws std::out_of_range if no callback has that name.
  void remove(const std::string& name) { callbacks_.remove(name); }

  template <std::invocable Body>
  void operator()(const Args&... args, Body&& body) const {
    if (callbacks_.empty()) [[likely]]
      return static_cast<void>(body());
    const typename detail::callback_list<layer>::reader present(callbacks_);
    auto call_body = [&] { body(); };
    remainder{present.all(), std::ref(call_body)}.run(args...);
  }

 private:
  // Each manager lives in the stack frame of its layer, which is why state belongs to the call.
  struct remainder;
  using layer = std::function<void(const remainder&, const Args&...)>;
  struct remainder {
    std::span<const typename detail::callback_list<layer>::entry> layers;
    const std::function<void()>& body;

    void run(const Args&... args) const {
      layers.empty() ? body() : (*layers[0].callback)({layers.subspan(1), body}, args...);
    }
  };

  template <class Function>
  static layer wrap(Function function) {
    return [function = std::move(function)](const remainder& inner, const Args&... args) mutable {
      [[maybe_unused]] auto manager = function(args...);
      if constexpr (requires { manager.exit(std::exception_ptr()); }) {
        try {
          inner.run(args...);
        } catch (...) {
          manager.exit(std::current_exception());
          throw;
        }
        manager.exit(std::exception_ptr());
      } else {
        inner.run(args...);
      }
    };
  }

  detail::callback_list<layer> callbacks_;
};

}  // namespace kernlight
