#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// Adds a line for each of the first few, and returns all as data.
value tell(const summary& all, const files_by_words& some, const char* key, std::string_view verb,
           std::vector<std::string>& lines) {
  constexpr std::size_t most_lines = 8;
  value::list data;
  std::size_t told = 0;
  for (const auto& [words, files] : some) {
    if (told++ < most_lines) lines.push_back(fmt::format("    {} {} {}", list_files(files, all.files), verb, words));
    for (const std::size_t file : files)
      data.emplace_back(value::map{{"rank", all.files[file].process.rank()}, {key, words}});
  }
  if (told > most_lines) lines.push_back(fmt::format("    and {} more; JSON has all", told - most_lines));
  return data;
}

void fill_hang(const summary& all, const stuck_collective& it, report::row& out) {
  const collectives& found = all.of<collectives>();
  const call_key& call = found.calls[it.call.call];
  const group_key& group = found.groups[call.group];
  const bool has_failed = (it.call.flags & format::open_collective::failed) != 0;
  const std::string which = fmt::format("{} #{} of group {}", name_of(call.kind), it.call.number, group.label());
  out.add("name", name_of(call.kind)).add("group", group.name).add("sequence", it.call.number).add("bytes", call.bytes);
  out.add("stuck_ns", has_failed ? value() : it.stuck_ns).add("failed", has_failed);
  out.add("file", unless_empty(call.place.file)).add("line", call.place.file.empty() ? value() : call.place.line);
  if (it.stuck_ns) {
    out.lines = {has_failed ? fmt::format("  {} has failed.", which)
                            : fmt::format("  {} is stuck, for {} by the end of the recording.", which,
                                          text::duration(it.stuck_ns))};
  }
  out.add("entered", tell(all, it.entered, "call", "entered it as", out.lines));
  out.add("elsewhere", tell(all, it.elsewhere, "where", "did not wait there:", out.lines));
  out.add("without_file", format::list_of(it.without_file));
  if (!it.without_file.empty())
    out.lines.push_back(fmt::format("    There is no file of {}.", list_ranks(it.without_file)));
  if (it.stuck_ns && !has_failed && it.elsewhere.empty() && it.without_file.empty() && it.its->is_whole && !it.differs)
    out.lines.emplace_back(
        "    All ranks agree on it and on those after it. Look at the work queued around it, and at the network.");
  out.add("unfinished_from", it.first_open != 0 ? it.first_open : value());
  if (it.first_open != 0 && it.first_open < it.call.number) {
    out.lines.push_back(fmt::format(
        "    No rank has the end of those from #{} on. One of them may be stuck, or CUDA holds back its record.",
        it.first_open));
  }
  value differs;
  if (it.differs) {
    const char* how = it.differs->is_only_of_lines ? "come from different lines, as after a skipped collective,"
                                                   : "call different collectives or sizes";
    out.lines.push_back(fmt::format("  The ranks of group {} {} at #{}:", group.label(), how, it.differs->number));
    differs = value::map{{"sequence", it.differs->number},
                         {"only_in_lines", it.differs->is_only_of_lines},
                         {"calls", tell(all, it.differs->called, "call", "called", out.lines)}};
  }
  out.add("mismatch", differs);
  out.show("name", which).show("total_ns", it.stuck_ns).show("details", fmt::format("{}", fmt::join(out.lines, "")));
}

}  // namespace

void hangs::describe(const question& asked, report::section& into) {
  std::vector<stuck_collective> all = asked.all.of<collectives>().stuck;
  const std::size_t beyond = asked.is_brief ? keep_first(all, asked.most(3)) : 0;
  into.add({name,
            "hang",
            "Collectives that hang or do not match",
            {},
            report::rows_of(all, std::bind_front(fill_hang, std::cref(asked.all))),
            beyond});
  if (!all.empty()) into.say("");
}

}  // namespace kernlight::topics
