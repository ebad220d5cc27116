#include "stream/window.hpp"

#include <fmt/format.h>

#include "format/outline.hpp"
#include "text/amounts.hpp"
#include "text/say.hpp"

namespace kernlight::stream {

time_range parse_window(std::string_view given) try {
  time_range window;
  if (given.empty()) return window;
  if (given.find(':') == std::string::npos) throw std::invalid_argument("it has no colon.");
  if (const auto start = text::before(given, ":"); !start.empty()) window.start = text::parse_duration(start);
  if (const auto end = text::after(given, ":"); !end.empty()) window.end = text::parse_duration(end);
  if (window.end <= window.start) throw std::invalid_argument("it ends before it starts.");
  return window;
} catch (const std::invalid_argument& error) {
  throw text::wrong_usage(fmt::format("in --window: {} Write START:END, such as 1.5s:1.6s.", error.what()));
}

void limit_to(time_range since_start, std::vector<input>& files) {
  using format::u64;
  std::vector<format::process> processes;
  u64 earliest = ~u64{0};
  for (const input& file : files) {
    processes.push_back(format::outline_of(file.data).value_or(format::outline()).process);
    if (processes.back().start != 0) earliest = std::min(earliest, processes.back().unix_start);
  }
  for (std::size_t at = 0; at < files.size(); ++at) {
    const u64 start = processes[at].start,
              delay = processes[at].unix_start - std::min(earliest, processes[at].unix_start);
    const auto own = [&](u64 time) { return time < delay ? 0 : start + std::min(time - delay, ~start); };
    files[at].window = {own(since_start.start), own(since_start.end)};
  }
}

}  // namespace kernlight::stream
