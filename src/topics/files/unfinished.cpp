#include "format/value_text.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {

void unfinished::describe(const question& asked, report::section& into) {
  std::vector<const stream::unfinished_launch*> rows;
  for (const stream::unfinished_launch& each : asked.all.unfinished) {
    if (asked.matches(each.name)) rows.push_back(&each);
  }
  const std::size_t beyond = asked.is_brief ? keep_first(rows, asked.most(10)) : 0;
  const auto fill = [&all = asked.all](const stream::unfinished_launch* it, report::row& out) {
    const value arguments = it->call ? it->call->arguments() : value();
    out.add("name", it->name).add("file", all.files[it->file].path).add("stream", it->stream).add("place", it->place);
    out.add("age_ns", it->age_ns).add("scope", format::list_of(it->path)).add("arguments", arguments);
    out.lines = {"  " + all.describe(*it)};
    if (!arguments.is_null()) out.lines.push_back("      " + text::for_terminal(describe_members(arguments), 400));
  };
  into.add({.key = name,
            .title = "Launches with no recorded completion, the oldest of each stream first",
            .rows = report::rows_of(rows, fill),
            .beyond_top = beyond});
}

}  // namespace kernlight::topics
