// The counters of a kernel, an operator or a module, as the cells of its row.
#pragma once

#include "report/document.hpp"
#include "topics/roofline/counted.hpp"

namespace kernlight::topics {

struct counted_time {
  const counted& work;
  double ns;               // that the amounts are given for
  double least_bytes = 0;  // of its tensors in that time. 0: not known
};

// The cell "counters", unless the work is of a recording without those.
report::row& add_counters(report::row& out, const counted_time& of);

// The cells of `counter_columns`. Returns a remark, which may be empty.
std::string show_counters(report::row& out, const counted_time& of);
inline constexpr std::string_view counter_columns = "bound|DRAM GB/s|tensor|occupancy|at roof=roof_ns|";

// A row for each figure, with its margin.
std::vector<report::row> list_counters(const counted_time& of);

}  // namespace kernlight::topics
