#pragma once

#include <array>
#include <cstdint>
#include <kernlight/export.hpp>
#include <map>
#include <string>
#include <string_view>

namespace kernlight {

/// Which launches a hook sees.
enum class launches : std::uint8_t {
  triton,  ///< Triton's, and those given to `hook_manager::enter`
  cuda,    ///< every kernel and graph launch that reaches the driver, from any library
};

/// A kernel that Triton has loaded.
struct kernel_handle {
  std::uintptr_t module = 0, function = 0;
  std::string name;
  std::map<std::string, std::string> metadata_group;  ///< the files of its compilation, by name
  std::string hash;
};

/// Valid for the call.
struct launch_metadata {
  std::string_view name;  ///< the kernel's symbol; empty for a graph
  std::uintptr_t function = 0, stream = 0;
  /// Only for `launches::cuda`, and zero for a graph.
  std::array<unsigned, 3> grid{}, block{};
  unsigned dynamic_shared_bytes = 0;
  /// Triton's metadata as a `PyObject*`, or null. If it is not null, the calling thread holds the GIL.
  void* python = nullptr;
};

/// Logic that runs around launches while an active session holds it. Several threads may call it at once.
/// If a member throws, that is reported once and the hook is turned off.
class KERNLIGHT_API hook {
 public:
  /// A higher priority enters earlier and exits later.
  explicit hook(int priority = 0, launches seen = launches::triton) : priority_(priority), seen_(seen) {}
  virtual ~hook() = default;
  hook(const hook&) = delete;
  hook& operator=(const hook&) = delete;

  /// Once for each Triton kernel, before this hook first sees it launched.
  virtual void init_handle(const kernel_handle& /*kernel*/) {}
  virtual void enter(const launch_metadata& /*launch*/) {}
  virtual void exit(const launch_metadata& /*launch*/) {}
  virtual void activate() {}
  virtual void deactivate() {}

  [[nodiscard]] int priority() const noexcept { return priority_; }
  [[nodiscard]] launches seen() const noexcept { return seen_; }

 private:
  int priority_;
  launches seen_;
};

}  // namespace kernlight
