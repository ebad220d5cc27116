// Figures and tables for people.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace kernlight::text {

std::string duration(std::optional<std::uint64_t> ns);  // "1.25 ms", or "-"
std::string bytes(std::uint64_t count);                 // "3.20 MB"
std::string count(std::uint64_t number);                // "12,345"
std::string percent(std::uint64_t part, std::uint64_t whole);

// Right-aligned figures, then one left-aligned text, which is escaped and cut to fit a terminal.
class table {
 public:
  explicit table(std::vector<std::string> heading) : rows_{std::move(heading)} {}
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  void print(std::FILE* out) const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace kernlight::text
