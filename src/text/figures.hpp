// Figures for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kernlight::text {

std::string duration(std::optional<std::uint64_t> ns);        // "1.25 ms", or "-"
std::string bytes(std::uint64_t count);                       // "3.20 MB"
std::string count(std::uint64_t number);                      // "12,345"
std::string utc(std::uint64_t unix_ns, const char* pattern);  // as for strftime
std::string percent(std::uint64_t part, std::uint64_t whole);

}  // namespace kernlight::text
