// A thread that is stuck within CUDA may keep the records of finished kernels from coming. So the first collective
// without an end need not be the stuck one, and what the ranks have entered decides.
#include "topics/collectives/hangs.hpp"

namespace kernlight::topics {
namespace {

using format::open_collective;

// Less may be the lag of a file that is still written. One that every rank has entered may be in a long queue.
constexpr u64 least_stuck_ns = 2'000'000'000, least_stuck_in_all_ns = 10'000'000'000;

const open_call* open_at(const channel_member& member, u64 number) {
  const auto found = std::ranges::lower_bound(member.series->open, number, {}, &open_call::number);
  return found != member.series->open.end() && found->number == number ? &*found : nullptr;
}

std::optional<std::uint32_t> call_at(const channel_member& member, u64 number) {
  if (const timed_call* call = member.find(number)) return call->call;
  const open_call* open = open_at(member, number);
  return open != nullptr ? std::optional(open->call) : std::nullopt;
}

class hang_finder {
 public:
  hang_finder(const call_tables& tables, const std::vector<stream::file_facts>& files)
      : tables_(tables), files_(files) {
    for (std::size_t at = 0; at < files.size(); ++at) {
      const auto rank = files[at].process.rank();
      const bool communicates = !tables.by_file[at].series.empty();
      if (rank && (communicates || (files[at].process.role != format::role::worker && !file_of_rank_.contains(*rank))))
        file_of_rank_[*rank] = at;
    }
  }

  std::vector<stuck_collective> run(const std::vector<channel>& channels) {
    std::vector<stuck_collective> all, without_cause;
    std::vector<std::vector<std::size_t>> absent;
    for (const channel& each : channels) {
      if (tables_.groups[each.group].is_assumed) continue;
      std::vector<std::size_t> others;
      auto found = examine(each, others);
      if (!found) continue;
      const bool has_cause = found->differs || !others.empty() || !found->without_file.empty() ||
                             (found->call.flags & open_collective::failed) != 0;
      if (has_cause) all.push_back(std::move(*found)), absent.push_back(std::move(others));
      // A call without a kernel may also be one that needs none.
      else if (found->stuck_ns >= least_stuck_in_all_ns && (found->call.flags & open_collective::unlaunched) == 0)
        without_cause.push_back(std::move(*found));
    }
    for (const stuck_collective& each : all) {
      for (const auto& [words, files] : each.entered) {
        for (const std::size_t file : files) {
          if (open_call& known = stuck_in_.try_emplace(file, each.call).first->second; each.call.time < known.time)
            known = each.call;
        }
      }
    }
    for (std::size_t at = 0; at < all.size(); ++at) {
      for (const std::size_t file : absent[at]) place_elsewhere(all[at], file);
    }
    if (all.empty()) all = std::move(without_cause);
    std::ranges::stable_sort(all, {}, [](const stuck_collective& it) {
      return std::pair(!it.differs && !it.waits_for_the_program, it.call.time);
    });
    return all;
  }

 private:
  [[nodiscard]] u64 end_of(std::size_t file) const {
    return files_[file].process.unix_start + files_[file].duration_ns;
  }
  [[nodiscard]] u64 before_end(std::size_t file, u64 time) const { return end_of(file) - std::min(end_of(file), time); }

  // A rank that skips a collective takes its next for it. If those two are alike, only their lines show that.
  [[nodiscard]] std::optional<disagreement> first_disagreement(const channel& its, bool in_lines) const {
    const channel_member& first = its.members[0];
    if (first.series->is_counted || its.is_of_messages) return std::nullopt;
    const auto differ = [&](const auto& own) {
      // PyTorch may give the end of a batch the number of what follows it.
      if (call_at(first, own.number) != own.call) return false;
      const call_key& one = tables_.calls[own.call];
      return std::ranges::any_of(its.members, [&](const channel_member& each) {
        const std::uint32_t theirs = call_at(each, own.number).value_or(own.call);
        if (theirs == own.call) return false;
        const call_key& other = tables_.calls[theirs];
        return in_lines ? holds_all_ranks(one.kind) && one.place.line != other.place.line : !one.agrees_with(other);
      });
    };
    const auto finished = std::ranges::find_if(first.series->latest, differ);
    const auto open = std::ranges::find_if(first.series->open, differ);
    if (finished == first.series->latest.end() && open == first.series->open.end()) return std::nullopt;
    disagreement made{finished != first.series->latest.end() ? finished->number : open->number, {}, in_lines};
    for (const channel_member& each : its.members) {
      if (const auto call = call_at(each, made.number)) made.called[tables_.calls[*call].label()].push_back(each.file);
    }
    return made;
  }

  // The ranks that the group should have, and that never used it.
  [[nodiscard]] std::set<u64> strangers_of(const channel& its) const {
    const group_key& group = tables_.groups[its.group];
    const channel_member& first = its.members[0];
    const u64 peer = first.series->peer_plus_one, end = peer != 0 ? peer : std::min<u64>(group.ranks, 1U << 20);
    std::set<u64> wanted;
    for (u64 place = peer != 0 ? peer - 1 : 0; place < end; ++place) {
      if (const auto rank = group.rank_at(place);
          rank || group.ranks == std::max<u64>(files_[first.file].process.ranks, file_of_rank_.size()))
        wanted.insert(rank.value_or(place));
    }
    for (const channel_member& each : its.members) wanted.erase(files_[each.file].process.rank_plus_one - 1);
    return wanted;
  }

  // Fills in `first_open` and `call`. False if no rank is in a collective that no other has finished.
  static bool choose_call(stuck_collective& made) {
    u64 finished = 0, least_entered = ~u64{0};
    const open_call* first = nullptr;
    for (const channel_member& each : made.its->members) {
      const call_series& series = *each.series;
      finished = std::max(finished, made.its->is_of_messages ? 0 : series.last_finished);
      least_entered = std::min(least_entered, series.open.empty() ? series.last_finished : series.open.back().number);
    }
    const auto first_from = [&](u64 number) {
      const open_call* least = nullptr;
      for (const channel_member& each : made.its->members) {
        const auto found =
            std::ranges::find_if(each.series->open, [&](const open_call& it) { return it.number >= number; });
        if (found != each.series->open.end() && (least == nullptr || found->number < least->number)) least = &*found;
      }
      return least;
    };
    if (made.its->is_of_messages) {
      first = first_from(0);
    } else {
      const open_call* earliest = first_from(finished + 1);
      made.first_open = earliest != nullptr ? earliest->number : 0;
      if (made.differs) first = first_from(made.differs->number);
      if (first == nullptr) first = first_from(std::max(least_entered, finished) + 1);
      if (first == nullptr) first = earliest;
    }
    if (first != nullptr) made.call = *first;
    return first != nullptr;
  }

  std::optional<stuck_collective> examine(const channel& its, std::vector<std::size_t>& absent) const {
    stuck_collective made{.its = &its, .differs = first_disagreement(its, false)};
    const auto only_mismatch = [&]() -> std::optional<stuck_collective> {
      absent.clear();
      if (!made.differs) return std::nullopt;
      return stuck_collective{
          &its,
          {.number = made.differs->number, .call = call_at(its.members[0], made.differs->number).value_or(0)},
          {},
          made.differs};
    };
    if (!choose_call(made)) return only_mismatch();
    u64 stuck_ns = 0;
    for (const channel_member& each : its.members) {
      const std::vector<open_call>& all = each.series->open;
      if (const open_call* open = its.is_of_messages && !all.empty() ? all.data() : open_at(each, made.call.number)) {
        made.entered[tables_.calls[open->call].label()].push_back(each.file);
        stuck_ns = std::max(stuck_ns, before_end(each.file, open->time)), made.call.flags |= open->flags;
      } else {
        absent.push_back(each.file);
      }
    }
    if (stuck_ns < least_stuck_ns && (made.call.flags & open_collective::failed) == 0) return only_mismatch();
    made.stuck_ns = stuck_ns;
    for (const u64 rank : strangers_of(its)) {
      const auto file = file_of_rank_.find(rank);
      file != file_of_rank_.end() ? absent.push_back(file->second) : made.without_file.push_back(rank);
    }
    if (auto in_lines = first_disagreement(its, true);
        in_lines && (!made.differs || in_lines->number < made.differs->number))
      made.differs = std::move(in_lines);
    return made;
  }

  void place_elsewhere(stuck_collective& made, std::size_t file) const {
    const rank_log& log = tables_.by_file[file];
    const auto member = std::ranges::find(made.its->members, file, &channel_member::file);
    std::string words;
    if (const auto open = stuck_in_.find(file); open != stuck_in_.end()) {
      const call_key& call = tables_.calls[open->second.call];
      words = fmt::format("waiting in {}, #{} of group {}", call.label(), open->second.number,
                          tables_.groups[call.group].label());
    } else {
      made.waits_for_the_program = true;
      const bool is_past = member != made.its->members.end() && !made.its->is_of_messages &&
                           member->series->last_finished >= made.call.number;
      const u64 quiet_s = before_end(file, log.last_seen_at) / 1'000'000'000;
      words =
          (is_past ? "past it, " : "") + (log.last_seen.empty() ? "in no collective" : "last seen in " + log.last_seen);
      if (end_of(file) < made.call.time + least_stuck_ns) {
        words += ", and its recording ends about then or earlier";
      } else if (log.last_seen_at != 0) {
        words += quiet_s == 0 ? ", and still running" : fmt::format(", and silent for the last {} s", quiet_s);
      }
      if (log.has_pauses) words += ", though not all was traced";
    }
    made.elsewhere[words].push_back(file);
  }

  const call_tables& tables_;
  const std::vector<stream::file_facts>& files_;
  std::map<u64, std::size_t> file_of_rank_;
  std::map<std::size_t, open_call> stuck_in_;  // by file
};

}  // namespace

std::vector<stuck_collective> find_hangs(const std::vector<channel>& channels, const call_tables& tables,
                                         const std::vector<stream::file_facts>& files) {
  return hang_finder(tables, files).run(channels);
}

}  // namespace kernlight::topics
