// Varints and bounds-checked reading.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace kernlight::format {

// A chunk's checksum was right but its content is not.
struct malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

constexpr std::uint64_t zigzag(std::uint64_t difference) { return (difference << 1) ^ (0 - (difference >> 63)); }
constexpr std::uint64_t unzigzag(std::uint64_t coded) { return (coded >> 1) ^ (0 - (coded & 1)); }

class byte_buffer {
 public:
  byte_buffer() = default;
  byte_buffer(const byte_buffer&) = delete;
  byte_buffer& operator=(const byte_buffer&) = delete;

  [[gnu::always_inline]] void put_varint(std::uint64_t value) {
    constexpr std::size_t longest_varint = 10;
    char* out = room_for(longest_varint);
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
    *out++ = static_cast<char>(value);
    at_ = out;
  }

  // A length, then the bytes.
  void put_sized(std::string_view bytes) {
    put_varint(bytes.size());
    put_bytes(bytes);
  }
  void put_bytes(std::string_view bytes) { at_ = std::copy(bytes.begin(), bytes.end(), room_for(bytes.size())); }

  [[nodiscard]] std::string_view view() const { return {storage_.data(), at_}; }
  void clear() { at_ = storage_.data(); }

 private:
  char* room_for(std::size_t bytes) {
    if (static_cast<std::size_t>(end_ - at_) < bytes) [[unlikely]]
      grow(bytes);
    return at_;
  }
  [[gnu::noinline]] void grow(std::size_t bytes) {
    const std::size_t size = view().size();
    storage_.resize(2 * (size + bytes));
    at_ = storage_.data() + size;
    end_ = storage_.data() + storage_.size();
  }

  char* at_ = nullptr;
  char* end_ = nullptr;
  std::vector<char> storage_;
};

class byte_cursor {
 public:
  byte_cursor() = default;
  explicit byte_cursor(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  std::uint64_t varint() {
    if (at_ != end_ && static_cast<unsigned char>(*at_) < 0x80) [[likely]]
      return static_cast<unsigned char>(*at_++);
    if (left() >= 3) {  // most durations, and most steps in time
      const auto bits = [&](unsigned at) { return (static_cast<std::uint64_t>(at_[at]) & 0x7f) << 7 * at; };
      const std::uint64_t low = bits(0) | bits(1);
      if ((at_[1] & 0x80) == 0) return at_ += 2, low;
      if (const std::uint64_t all = low | bits(2); (at_[2] & 0x80) == 0) return at_ += 3, all;
    }
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const auto byte = static_cast<unsigned char>(*at_++);
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw malformed("a number runs past its end");
  }

  // Whether that many numbers of one byte follow, which `small_varint` then reads with no check.
  [[nodiscard]] bool has_small_varints(std::size_t count) const {
    return count <= left() && (std::reduce(at_, at_ + count, char{}, std::bit_or<char>()) & 0x80) == 0;
  }
  std::uint64_t small_varint() { return static_cast<unsigned char>(*at_++); }

  std::string_view sized() {
    const std::uint64_t size = varint();
    if (size > left()) throw malformed("a length runs past its end");
    const std::string_view bytes(at_, size);
    at_ += size;
    return bytes;
  }

  [[nodiscard]] std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

 private:
  const char* at_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace kernlight::format
