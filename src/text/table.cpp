#include "text/table.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <array>

#include "text/escape.hpp"

namespace kernlight::text {
namespace {

std::string scaled(std::uint64_t amount, const std::array<const char*, 4>& units) {
  if (amount < 1000) return fmt::format("{} {}", amount, units[0]);
  auto value = static_cast<double>(amount);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, units[unit]);
}

// In a pipe or a file, names stay whole.
std::size_t line_width(std::FILE* out) {
  winsize size{};
  return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : SIZE_MAX;
}

}  // namespace

std::string duration(std::optional<std::uint64_t> ns) { return ns ? scaled(*ns, {"ns", "us", "ms", "s"}) : "-"; }

std::string bytes(std::uint64_t count) { return scaled(count, {"B", "kB", "MB", "GB"}); }

std::string count(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string percent(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

void table::print(std::FILE* out) const {
  constexpr std::size_t least_text_width = 40;
  std::vector<std::size_t> widths(rows_[0].size() - 1);
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  const std::size_t width = line_width(out);
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) line += fmt::format("  {:>{}}", row[i], widths[i]);
    const std::size_t room = std::max(width, line.size() + 2 + least_text_width) - line.size() - 2;
    fmt::print(out, "{}  {}\n", line, for_terminal(row.back(), room));
  }
}

}  // namespace kernlight::text
