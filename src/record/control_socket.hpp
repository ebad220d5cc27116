// How `kernlight control` reaches a session.
//
// Each listens on an abstract Unix socket, which leaves no file behind and is no network port. One packet asks, and one
// answers. Anyone on the host can take or call such a name, so both ends check that the other is their own user.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "format/records.hpp"
#include "record/descriptor.hpp"

namespace kernlight::record {

struct control_request {
  // NOLINTNEXTLINE(performance-enum-size): it is sent as it is, so it must have no padding
  enum class verb : format::u64 { start, stop, snapshot, status } what = verb::status;
  format::u64 duration_ns = 0;  // of a start. 0: until a stop
};

// An answer that begins with this is a failure.
inline constexpr char control_failure = '!';

struct control_address {
  // `name` is the hash of the main file's name, which every file of a job has in its header.
  static std::string key_of(const std::filesystem::path& folder, format::u64 name);
  // Those that some process listens on, of any user.
  static std::vector<control_address> all_with(std::string_view key);

  std::string key;
  uid_t user = 0;
  std::string suffix;  // tells a job's processes apart
};

// After a failure it is false, and errno says why. It also turns false if the program closes it.
class control_socket {
 public:
  static control_socket listen_at(const control_address& address);
  static control_socket connect_to(const control_address& address);

  explicit operator bool() const { return static_cast<bool>(descriptor_); }

  // False after that long, or at a signal.
  [[nodiscard]] bool wait(int milliseconds) const;
  [[nodiscard]] control_socket accept() const;
  [[nodiscard]] bool peer_is_own_user() const;
  void send(std::string_view packet) const;
  // Empty if the other end has gone, or is silent for that long.
  [[nodiscard]] std::string receive(int milliseconds) const;

  // Ends another thread's `wait`. False if it cannot.
  [[nodiscard]] bool shut_down() const;
  void close() { descriptor_ = descriptor(); }

 private:
  explicit control_socket(int number) : descriptor_(number) {}

  descriptor descriptor_;
};

}  // namespace kernlight::record
