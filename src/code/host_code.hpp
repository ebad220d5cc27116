// A frame of native code on the host, as a name of the role `native` holds it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kernlight::code {

// "FUNCTION OFFSET STAMP FILE", with the numbers in hexadecimal. The function is mangled, and may be empty.
struct native_frame {
  std::string function, file;
  std::uint64_t offset = 0;  // of the call, among the file's own addresses
  std::uint64_t stamp = 0;   // tells whether a file has the same lines as then. 0: it has none

  // What the file says of that address. Without a readable file it has no function and no stamp.
  static native_frame at(const std::string& file, std::uint64_t offset);
  static native_frame parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

}  // namespace kernlight::code
