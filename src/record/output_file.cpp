#include "record/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <kernlight/error.hpp>
#include <utility>

#include "record/signals.hpp"

namespace kernlight::record {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view extension = ".klt";

[[noreturn]] void fail(int code, const fs::path& path) {
  const char* remedy = "Choose a path in a folder that you can write to.";
  if (code == ENOENT) remedy = "Create its folder first, or choose another path.";
  if (code == EISDIR) remedy = "Name a file, not a folder.";
  if (code == ENOSPC || code == EDQUOT) remedy = "Free some space, or record to another disk.";
  if (code == EFBIG) remedy = "Raise the limit on file size (`ulimit -f`).";
  if (code == EBADF) remedy = "The program closed the recording's descriptor: start the session after it does so.";
  throw file_error(code, fmt::format("cannot write {}: {}. {}", path.string(), std::strerror(code), remedy));
}

constexpr int for_recording = O_RDWR | O_CLOEXEC;
constexpr mode_t only_its_owner = S_IRUSR | S_IWUSR;

}  // namespace

fs::path exact_recording_path(std::string_view name) {
  if (name.empty() || name.ends_with('/') || name.find('\0') != std::string_view::npos) {
    throw std::invalid_argument(fmt::format("\"{}\" names no file. Give a name such as \"run\" or \"out/run\".", name));
  }
  const fs::path path = name;
  std::error_code failure;
  const fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", failure);
  if (failure) fail(failure.value(), path);
  return folder / path.filename();
}

fs::path recording_path(std::string_view name) {
  return exact_recording_path(name) += name.ends_with(extension) ? "" : extension;
}

fs::path sibling_path(const fs::path& main, std::string_view tag) {
  std::string_view stem = main.native();
  if (stem.ends_with(extension)) stem.remove_suffix(extension.size());
  return fmt::format("{}.{}{}", stem, tag, extension);
}

bool is_descriptor(const fs::path& path) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(path.parent_path(), ignored);
  return folder.filename() == "fd" && folder.native().starts_with("/proc/");
}

fs::path final_target(fs::path path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  for (int link = 0; link < most_links && is_symlink(path, ignored) && !is_descriptor(path); ++link)
    path = path.parent_path() / read_symlink(path, ignored);
  return path;
}

bool is_special(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

bool is_in_use(const fs::path& path) {
  const int number = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (number < 0) return false;
  const bool in_use = flock(number, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  flock(number, LOCK_UN);
  ::close(number);
  return in_use;
}

void move_file(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) fail(errno, to);
}

// Several processes may want one name at the same moment. The lock decides, and whoever has it looks again.
std::optional<output_file> output_file::create(const fs::path& given, const way_maker& make_way) {
  const fs::path path = final_target(given);
  if (is_special(path)) {
    // Without O_NONBLOCK, a pipe with no reader would hang.
    const int number = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (number < 0) fail(errno, path);
    fcntl(number, F_SETFL, 0);
    return output_file(number, path);
  }
  for (int attempt = 0; attempt < 8; ++attempt) {
    if (auto file = create_new(path)) return file;
    int number = ::open(path.c_str(), for_recording);
    const bool is_writable = number >= 0;
    if (!is_writable) number = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (number < 0) continue;
    output_file present(number, path);
    const bool in_use = !present.lock();
    if (!present.is_at_its_path()) continue;
    if (!in_use && is_writable && present.is_empty()) {
      fchmod(number, only_its_owner);
      return present;
    }
    if (!make_way || !make_way(path, in_use)) break;
  }
  return std::nullopt;
}

std::optional<output_file> output_file::create_new(const fs::path& path) {
  const int number = ::open(path.c_str(), for_recording | O_CREAT | O_EXCL, only_its_owner);
  if (number < 0 && errno == EEXIST) return std::nullopt;
  if (number < 0) fail(errno, path);
  output_file file(number, path);
  return file.lock() && file.is_empty() ? std::optional(std::move(file)) : std::nullopt;
}

std::optional<output_file> output_file::reopen(const fs::path& path) {
  const int number = ::open(path.c_str(), for_recording | O_APPEND);
  if (number < 0) fail(errno, path);
  output_file file(number, path);
  return file.lock() ? std::optional(std::move(file)) : std::nullopt;
}

// Some file systems have no locks, and recording works without. `is_in_use` holds a shared one for a moment.
bool output_file::lock() const {
  for (int attempt = 0; attempt < 100; ++attempt, usleep(1000)) {
    if (flock(descriptor_.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    if (is_in_use(path_)) break;
  }
  return false;
}

bool output_file::is_empty() const {
  struct stat status{};
  return fstat(descriptor_.number(), &status) == 0 && status.st_size == 0;
}

bool output_file::is_at_its_path() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0 && descriptor_.is_of(status);
}

output_file output_file::create_beside(const fs::path& path, std::string_view ending) {
  std::string name = fmt::format("{}.XXXXXX{}", path.string(), ending);
  const int number = mkostemps(name.data(), static_cast<int>(ending.size()), O_CLOEXEC);
  if (number < 0) fail(errno, path);
  flock(number, LOCK_EX | LOCK_NB);
  return {number, name};
}

std::string output_file::read(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  errno = EIO;
  if (pread(descriptor_.number(), bytes.data(), size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size))
    throw file_error(
        errno, fmt::format("cannot read {} back: {}. Record to a regular file.", path_.string(), std::strerror(errno)));
  return bytes;
}

void output_file::replace(const fs::path& other) {
  if (rename(path_.c_str(), other.c_str()) != 0) fail(errno, other);
  path_ = other;
}

bool output_file::was_deleted() const {
  struct stat status{};
  return fstat(descriptor_.number(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0;
}

output_file& output_file::operator=(output_file&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

// A forked child shares the lock, so closing would not release it.
output_file::~output_file() {
  if (descriptor_) flock(descriptor_.number(), LOCK_UN);
}

void output_file::append(std::string_view bytes) {
  const blocked_signals blocked;
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_.number(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (const int code = errno; code != EINTR) {
      if (code == EFBIG || code == EPIPE) blocked_signals::discard(code == EFBIG ? SIGXFSZ : SIGPIPE);
      fail(code, path_);
    }
  }
}

}  // namespace kernlight::record
