#include "text/figures.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

namespace kernlight::text {
namespace {

std::string scaled(std::uint64_t amount, const std::array<const char*, 4>& units) {
  if (amount < 1000) return fmt::format("{} {}", amount, units[0]);
  auto value = static_cast<double>(amount);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, units[unit]);
}

}  // namespace

std::string duration(std::optional<std::uint64_t> ns) { return ns ? scaled(*ns, {"ns", "us", "ms", "s"}) : "-"; }

std::string bytes(std::uint64_t count) { return scaled(count, {"B", "kB", "MB", "GB"}); }

std::string count(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string utc(std::uint64_t unix_ns, const char* pattern) {
  const auto seconds = static_cast<std::time_t>(unix_ns / 1'000'000'000);
  std::tm parts{};
  std::array<char, 64> text{};
  if (gmtime_r(&seconds, &parts) != nullptr) std::strftime(text.data(), text.size(), pattern, &parts);
  return text.data();
}

std::string percent(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace kernlight::text
