// Collectives that never finished, and those on which the ranks do not agree.
#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

using format::open_collective;

// Less may be the lag of a file that is still written. One that every rank has entered may be in a long queue.
constexpr u64 least_stuck_ns = 2'000'000'000, least_stuck_in_all_ns = 10'000'000'000;

// Ranks of which the same is to be said.
using files_by_words = std::map<std::string, std::vector<std::size_t>>;

struct disagreement {
  u64 number = 0;
  files_by_words called;
  bool is_only_of_lines = false;
};

struct hang {
  const channel* its;
  open_call call;
  std::optional<u64> stuck_ns;  // none if it has finished, though the ranks disagreed
  files_by_words entered, elsewhere;
  std::vector<u64> without_file;
  std::optional<disagreement> differs;
  bool waits_for_the_program = false;  // some rank is in no collective at all
};

class hang_finder {
 public:
  explicit hang_finder(const summary& all) : all_(all), found_(all.of<collectives>()) {
    for (std::size_t at = 0; at < all.files.size(); ++at) {
      if (const auto rank = all.files[at].process.rank(); rank && all.files[at].process.role != format::role::worker)
        file_of_rank_.emplace(*rank, at);
    }
  }

  [[nodiscard]] std::optional<hang> examine(const channel& its) const {
    if (found_.groups[its.group].is_assumed) return std::nullopt;
    const channel_member* first = nullptr;
    for (const channel_member& each : its.members) {
      const std::optional<open_call>& open = each.series->open;
      if (open && (first == nullptr || open->number < first->series->open.value_or(*open).number)) first = &each;
    }
    if (auto stuck = first != nullptr ? examine_open(its, *first) : std::nullopt) return stuck;
    auto differs = first_disagreement(its, false);
    if (!differs) return std::nullopt;
    return hang{&its,   {.number = differs->number, .call = call_at(its.members[0], differs->number).value_or(0)},
                {},     {},
                {},     {},
                differs};
  }

 private:
  [[nodiscard]] u64 end_of(std::size_t file) const {
    return all_.files[file].process.unix_start + all_.files[file].duration_ns;
  }
  [[nodiscard]] u64 before_end(std::size_t file, u64 time) const { return end_of(file) - std::min(end_of(file), time); }

  static std::optional<std::uint32_t> call_at(const channel_member& member, u64 number) {
    if (const auto& open = member.series->open; open && open->number == number) return open->call;
    const timed_call* call = member.find(number);
    return call != nullptr ? std::optional(call->call) : std::nullopt;
  }

  // A rank that skips a collective takes its next for it. If those two are alike, only their lines show that.
  [[nodiscard]] std::optional<disagreement> first_disagreement(const channel& its, bool is_stuck) const {
    const channel_member& first = its.members[0];
    if (first.series->is_counted || its.is_of_messages) return std::nullopt;
    const auto differ = [&](u64 number, std::uint32_t own, bool in_any_way) {
      const call_key& one = found_.calls[own];
      return std::ranges::any_of(its.members, [&](const channel_member& each) {
        const std::uint32_t theirs = call_at(each, number).value_or(own);
        if (theirs == own) return false;
        const call_key& other = found_.calls[theirs];
        if (!one.agrees_with(other)) return true;
        return in_any_way && holds_all_ranks(one.kind) && one.place.line != other.place.line;
      });
    };
    std::vector<std::pair<u64, std::uint32_t>> calls;
    for (const timed_call& each : first.series->latest) calls.emplace_back(each.number, each.call);
    if (const auto& open = first.series->open) calls.emplace_back(open->number, open->call);
    const auto at = std::ranges::find_if(calls, [&](const auto& it) { return differ(it.first, it.second, is_stuck); });
    if (at == calls.end()) return std::nullopt;
    disagreement made{at->first, {}, !differ(at->first, at->second, false)};
    for (const channel_member& each : its.members) {
      if (const auto call = call_at(each, at->first)) made.called[found_.calls[*call].label()].push_back(each.file);
    }
    return made;
  }

  void place_elsewhere(hang& made, std::size_t file) const {
    const rank_log& log = found_.by_file[file];
    std::optional<open_call> open;
    for (const call_series& each : log.series) {
      if (each.open && (!open || each.open->time < open->time)) open = each.open;
    }
    std::string words;
    if (open) {
      const call_key& call = found_.calls[open->call];
      words =
          fmt::format("waiting in {}, #{} of group {}", call.label(), open->number, found_.groups[call.group].label());
    } else {
      made.waits_for_the_program = true;
      const u64 quiet_ns = before_end(file, log.last_seen_at);
      words = log.last_seen.empty() ? "in no collective" : "last seen in " + log.last_seen;
      if (end_of(file) < made.call.time + least_stuck_ns) {
        words += ", and gone by then or soon after";
      } else if (log.last_seen_at != 0) {
        words += quiet_ns < least_stuck_ns / 2
                     ? ", and still running"
                     : fmt::format(", and silent for the last {} s", quiet_ns / 1'000'000'000);
      }
      if (log.has_pauses) words += ", though not all was traced";
    }
    made.elsewhere[words].push_back(file);
  }

  // The ranks that the group should have, and that never used it.
  void add_strangers(hang& made, const channel_member& first) const {
    const group_key& group = found_.groups[made.its->group];
    std::set<u64> wanted;
    const u64 peer = first.series->peer_plus_one, job_ranks = all_.files[first.file].process.ranks;
    for (u64 place = peer != 0 ? peer - 1 : 0; place < (peer != 0 ? peer : std::min<u64>(group.ranks, 1U << 20));
         ++place) {
      if (const auto rank = group.rank_at(place); rank || group.ranks == job_ranks) wanted.insert(rank.value_or(place));
    }
    for (const channel_member& each : made.its->members) wanted.erase(all_.files[each.file].process.rank_plus_one - 1);
    for (const u64 rank : wanted) {
      const auto file = file_of_rank_.find(rank);
      file != file_of_rank_.end() ? place_elsewhere(made, file->second) : made.without_file.push_back(rank);
    }
  }

  [[nodiscard]] std::optional<hang> examine_open(const channel& its, const channel_member& first) const {
    hang made{&its, first.series->open.value_or(open_call())};
    u64 stuck_ns = 0, flags = 0;
    for (const channel_member& each : its.members) {
      const std::optional<open_call>& open = each.series->open;
      if (open && (its.is_of_messages || open->number == made.call.number)) {
        made.entered[found_.calls[open->call].label()].push_back(each.file);
        stuck_ns = std::max(stuck_ns, before_end(each.file, open->time)), flags |= open->flags;
      } else if (!its.is_of_messages && each.series->last_finished >= made.call.number) {
        made.elsewhere["past it"].push_back(each.file);
      } else {
        place_elsewhere(made, each.file);
      }
    }
    add_strangers(made, first);
    made.stuck_ns = stuck_ns;
    made.differs = first_disagreement(its, true);
    if ((flags & open_collective::failed) != 0) return made.call.flags = flags, made;
    // A call without a kernel may also be one that needs none.
    const bool has_a_cause = !made.elsewhere.empty() || made.entered.size() > 1 || !made.without_file.empty();
    if (!has_a_cause && (flags & open_collective::unlaunched) != 0) return std::nullopt;
    return stuck_ns >= (has_a_cause ? least_stuck_ns : least_stuck_in_all_ns) ? std::optional(made) : std::nullopt;
  }

  const summary& all_;
  const collectives& found_;
  std::map<u64, std::size_t> file_of_rank_;
};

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

void fill_hang(const summary& all, const hang& it, report::row& out) {
  const collectives& found = all.of<collectives>();
  const call_key& call = found.calls[it.call.call];
  const group_key& group = found.groups[call.group];
  const bool has_failed = (it.call.flags & open_collective::failed) != 0;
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
    out.lines.emplace_back("    All ranks agree on it. Look at the work that is queued before it, and at the network.");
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
  const hang_finder finder(asked.all);
  std::vector<hang> all;
  for (const channel& each : asked.all.of<collectives>().channels) {
    if (auto found = finder.examine(each)) all.push_back(std::move(*found));
  }
  // One that waits for another collective only follows from that.
  std::ranges::stable_sort(
      all, {}, [](const hang& it) { return std::pair(!it.differs && !it.waits_for_the_program, it.call.time); });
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
