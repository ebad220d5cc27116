// What a report is asked for: which rows, and in which order.
#pragma once

#include "report/document.hpp"
#include "stats/distribution.hpp"
#include "stats/shares.hpp"
#include "stream/overview.hpp"

namespace kernlight::topics {

using format::u64;
using format::value;

struct summary;
class finding_list;

enum class sort_key : std::uint8_t { total, count, mean, max, name };

struct question {
  const summary& all;
  std::string filter;  // a part of a name, in any case
  sort_key sort = sort_key::total;
  std::optional<std::size_t> top;
  std::string kernel;                 // if it is not empty, the report is of that one in detail
  std::vector<std::string> sections;  // none: all
  bool is_brief = false;              // for a terminal, where tables have a usual length
  bool shows_sass = false;
  stream::progress_callback progress;

  [[nodiscard]] bool matches(std::string_view name) const;
  [[nodiscard]] std::size_t most(std::size_t usual) const { return top.value_or(is_brief ? usual : SIZE_MAX); }
  // The brief report of one kernel leaves out what is not about it.
  [[nodiscard]] bool is_narrow() const { return is_brief && !kernel.empty() && sections.empty(); }
  // Text does, unless it is asked about certain names, which may belong to the start-up.
  [[nodiscard]] bool ranks_steady_steps() const;
  // The end of a ranking's title.
  [[nodiscard]] const char* steps_ranked() const;
  [[nodiscard]] bool picks(std::string_view section) const { return std::ranges::count(sections, section) > 0; }
};

inline constexpr std::size_t usual_rows = 20;

// Returns how many it took away.
template <class Row>
std::size_t keep_first(std::vector<Row>& rows, std::size_t most) {
  const std::size_t extra = rows.size() - std::min(rows.size(), most);
  rows.erase(rows.end() - static_cast<std::ptrdiff_t>(extra), rows.end());
  return extra;
}

// The heavier ranks first.
std::pair<u64, u64> weigh(const stats::distribution& times, u64 count, sort_key key);

// The cells total_ns, min_ns, max_ns, p50_ns and p99_ns.
report::row& add_times(report::row& out, const stats::distribution& times);
// Shows other times in place of those, and their mean.
report::row& show_times(report::row& out, const stats::distribution& times);

inline value unless_empty(std::string_view text) { return text.empty() ? value() : value(text); }

}  // namespace kernlight::topics
