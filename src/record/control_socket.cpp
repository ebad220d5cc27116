#include "record/control_socket.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <set>

#include "text/scan.hpp"

namespace kernlight::record {
namespace {

constexpr int socket_kind = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;

// `call` is bind or connect.
bool call_with(const control_address& address, int number, auto call) {
  sockaddr_un raw{AF_UNIX};
  const std::string name = fmt::format("kernlight/{}/{}/{}", address.key, address.user, address.suffix);
  const std::size_t size = name.copy(raw.sun_path + 1, sizeof raw.sun_path - 1);
  return call(number, reinterpret_cast<const sockaddr*>(&raw),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size)) == 0;
}

}  // namespace

// A folder may have several paths.
std::string control_address::key_of(const std::filesystem::path& folder, format::u64 name) {
  struct stat found{};
  stat(folder.c_str(), &found);
  return fmt::format("{:x}-{:x}-{:x}", found.st_dev, found.st_ino, name);
}

// A socket that has been accepted is listed under its listener's name.
std::vector<control_address> control_address::all_with(std::string_view key) {
  const std::string start = fmt::format(" @kernlight/{}/", key);
  std::set<std::string> rests;
  std::ifstream sockets("/proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    if (const std::string_view rest = text::after(line, start); !rest.empty()) rests.emplace(rest);
  }
  std::vector<control_address> all;
  all.reserve(rests.size());
  for (const std::string& rest : rests) {
    all.push_back({std::string(key), static_cast<uid_t>(std::strtoul(rest.c_str(), nullptr, 10)),
                   std::string(text::after(rest, "/"))});
  }
  return all;
}

control_socket control_socket::listen_at(const control_address& address) {
  control_socket made(socket(AF_UNIX, socket_kind, 0));
  if (!call_with(address, made.descriptor_.number(), bind) || listen(made.descriptor_.number(), 16) != 0) made.close();
  return made;
}

control_socket control_socket::connect_to(const control_address& address) {
  control_socket made(socket(AF_UNIX, socket_kind, 0));
  if (!call_with(address, made.descriptor_.number(), connect)) made.close();
  return made;
}

bool control_socket::wait(int milliseconds) const {
  pollfd watched{descriptor_.number(), POLLIN};
  return poll(&watched, 1, milliseconds) > 0;
}

control_socket control_socket::accept() const {
  return control_socket(accept4(descriptor_.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

bool control_socket::peer_is_own_user() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(descriptor_.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

void control_socket::send(std::string_view packet) const {
  ::send(descriptor_.number(), packet.data(), packet.size(), MSG_NOSIGNAL);
}

std::string control_socket::receive(int milliseconds) const {
  std::array<char, 8192> packet{};
  const ssize_t size = wait(milliseconds) ? recv(descriptor_.number(), packet.data(), packet.size(), 0) : 0;
  return {packet.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

bool control_socket::shut_down() const { return shutdown(descriptor_.number(), SHUT_RDWR) == 0; }

}  // namespace kernlight::record
