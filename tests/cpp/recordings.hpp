// Files for tests to read.
#pragma once

#include <fstream>

#include "format/writer.hpp"
#include "in_folder.hpp"
#include "topics/summary.hpp"

namespace kernlight::test {

inline std::filesystem::path save(std::string_view bytes) {
  std::filesystem::remove("test.klt");
  std::ofstream("test.klt", std::ios::binary) << bytes;
  return "test.klt";
}

inline topics::summary summarize_bytes(std::string_view bytes) { return topics::summarize({save(bytes)}); }

// A whole file of one chunk.
std::string file_of(const auto&... records) {
  format::writer writer;
  (writer.add(records), ...);
  writer.add(format::checkpoint{1, format::checkpoint::last});
  return std::string(writer.seal());
}

inline format::kernel kernel_at(format::u64 start, format::u64 duration, format::u64 name = 0) {
  format::kernel kernel;
  kernel.start = start;
  kernel.duration = duration;
  kernel.name = name;
  return kernel;
}

inline const topics::scope_row& scope_at(const topics::summary& summary, const std::vector<std::string>& path) {
  std::size_t node = 0;
  for (const std::string& step : path) node = summary.paths[node].children.at(step);
  return summary.of<topics::scopes>().rows[node];
}

}  // namespace kernlight::test
