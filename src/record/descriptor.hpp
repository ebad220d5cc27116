#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace kernlight::record {

// A descriptor that stays open in the recorded program. That may close all descriptors, and reuse the number for a file
// or a socket of its own, which must then be left alone.
class descriptor {
 public:
  // Nothing here changes errno.
  explicit descriptor(int number = -1) : number_(number), identity_(identity_of(number)) {}
  descriptor(descriptor&& other) noexcept { *this = std::move(other); }
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_), std::swap(identity_, other.identity_);
    return *this;
  }
  ~descriptor() {
    const int code = errno;
    if (*this) close(number_);
    errno = code;
  }

  explicit operator bool() const { return number_ >= 0 && identity_of(number_) == identity_; }
  // -1 once it is not ours, so that any call with it fails.
  [[nodiscard]] int number() const { return *this ? number_ : -1; }
  [[nodiscard]] bool is_of(const struct stat& file) const { return identity(file.st_dev, file.st_ino) == identity_; }

 private:
  using identity = std::pair<dev_t, ino_t>;

  static identity identity_of(int number) {
    const int code = errno;
    struct stat status{};
    fstat(number, &status);
    errno = code;
    return {status.st_dev, status.st_ino};
  }

  int number_ = -1;
  identity identity_;
};

}  // namespace kernlight::record
