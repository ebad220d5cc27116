#include "code/host_code.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "code/cubin.hpp"
#include "format/hash.hpp"
#include "text/scan.hpp"

namespace kernlight::code {
namespace {

// Empty unless it is a regular file.
std::string_view map_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return {};
  struct stat facts{};
  const bool is_regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
  const auto size = static_cast<std::size_t>(facts.st_size);
  void* bytes = is_regular ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
  close(descriptor);
  return bytes == MAP_FAILED ? std::string_view() : std::string_view(static_cast<const char*>(bytes), size);
}

std::uint64_t take_hexadecimal(std::string_view& text) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, 16);
  text = text::after(text, " ");
  return number;
}

}  // namespace

native_frame native_frame::at(const std::string& file, std::uint64_t offset) {
  constexpr std::size_t most_hashed = 1U << 20;
  native_frame frame{{}, file, offset};
  const std::string_view bytes = map_file(file);
  try {
    const cubin elf(bytes);
    frame.function = text::before(elf.function_at(offset), " ");
    if (const std::string_view lines = elf.section(".debug_line"); !lines.empty())
      frame.stamp = format::hash(lines.substr(0, most_hashed)) + lines.size();
  } catch (const bad_cubin&) {
    frame.function.clear();
  }
  if (!bytes.empty()) munmap(const_cast<char*>(bytes.data()), bytes.size());
  return frame;
}

native_frame native_frame::parse(std::string_view text) {
  native_frame frame{std::string(text::before(text, " "))};
  text = text::after(text, " ");
  frame.offset = take_hexadecimal(text);
  frame.stamp = take_hexadecimal(text);
  frame.file = text;
  return frame;
}

std::string native_frame::text() const { return fmt::format("{} {:x} {:x} {}", function, offset, stamp, file); }

}  // namespace kernlight::code
