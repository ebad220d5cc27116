#pragma once

#include <cstdint>
#include <kernlight/export.hpp>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kernlight {

namespace detail {
struct session_access;
}

/// A handle on one recording. Copies name the same session, and dropping one does not end it.
class KERNLIGHT_API session {
 public:
  /// Resumes recording. Throws std::invalid_argument if the session was finalized.
  void activate() const;
  /// Pauses recording. Throws std::invalid_argument if the session was finalized.
  void deactivate() const;
  /// Saves what has been recorded so far, as `name` + ".klt" or else as NAME.snapshotN.klt, and returns that path.
  /// It does not wait for the GPU.
  std::string snapshot(std::string_view name = {}) const;  // NOLINT(modernize-use-nodiscard)
  /// Waits for queued GPU work, then completes and closes the file. A second call does nothing.
  void finalize() const;

  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  /// The absolute path of the file in the process that started the session.
  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  friend struct detail::session_access;
  session(std::uint64_t id, std::string path) : id_(id), path_(std::move(path)) {}

  std::uint64_t id_;
  std::string path_;
};

/// Starts recording to `name` + ".klt", or resumes the unfinalized session of that name.
/// Throws file_error if the file cannot be written. Sessions still open at exit are finalized.
KERNLIGHT_API session start(std::string_view name = "kernlight");

/// What to measure inside kernels, from a text such as "auto:every=10" or "pcsampling:interval=65536".
class KERNLIGHT_API mode {
 public:
  /// Throws std::invalid_argument, which lists what is valid.
  explicit mode(std::string_view text);
  /// With every option spelled out.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  std::string text_;
};

/// A session takes one mode for probes and one for sampling. Throws std::invalid_argument if an open session has a
/// different one of the same kind.
KERNLIGHT_API session start(std::string_view name, const mode& measured);
KERNLIGHT_API session start(std::string_view name, const mode& first, const mode& second);

/// With any options of `kernlight run` as texts, such as {"max_size", "64M"} or {"arguments", "false"}.
/// Throws std::invalid_argument for one that is not valid.
KERNLIGHT_API session start_with(std::string_view name, const std::map<std::string, std::string>& options,
                                 const std::vector<mode>& measured = {});

/// These act on every session.
KERNLIGHT_API std::vector<std::string> snapshot();
KERNLIGHT_API void activate();
KERNLIGHT_API void deactivate();
KERNLIGHT_API void finalize();

}  // namespace kernlight
