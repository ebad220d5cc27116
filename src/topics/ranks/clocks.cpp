#include "topics/ranks/clocks.hpp"

#include "stats/quantile.hpp"

namespace kernlight::topics {
namespace {

constexpr u64 least_uncertainty_ns = 1000;

// A collective ends on all ranks at nearly the same time, whenever each of them began it.
std::optional<clock_shift> shift_by_ends(const channel_member& own, const channel_member& known, bool is_of_messages,
                                         const call_tables& tables) {
  constexpr std::size_t most_compared_ends = 256, least_ends = 3;
  const std::vector<timed_call>& calls = own.series->latest;
  std::vector<double> differences;
  // An odd stride meets each of a step's collectives more often than an even one.
  for (std::size_t at = 0; at < calls.size(); at += calls.size() / most_compared_ends | 1) {
    const timed_call* theirs = known.find(calls[at].number + own.offset);
    const call_key& key = tables.calls[calls[at].call];
    if (theirs != nullptr && (is_of_messages || holds_all_ranks(key.kind)) &&
        key.agrees_with(tables.calls[theirs->call]))
      differences.push_back(stats::difference(theirs->end(), calls[at].end()));
  }
  if (differences.size() < least_ends) return std::nullopt;
  const auto [shift, spread] = stats::middle_and_spread(differences, 90);
  return clock_shift{static_cast<std::int64_t>(std::clamp(shift, -0x1p62, 0x1p62)),
                     std::max(least_uncertainty_ns, static_cast<u64>(std::min(spread, 0x1p62))),
                     clock_shift::collectives};
}

class clock_aligner {
 public:
  clock_aligner(const collectives& found, const std::vector<stream::file_facts>& files)
      : found_(found),
        files_(files),
        shifts_(files.size()),
        is_placed_(files.size()),
        channels_of_(files.size()),
        is_used_(found.channels.size()) {
    for (std::size_t at = 0; at < files.size(); ++at) {
      if (!files[at].host.empty()) on_host_[files[at].host].push_back(at);
    }
    for (std::size_t at = 0; at < found.channels.size(); ++at) {
      for (const channel_member& each : found.channels[at].members) channels_of_[each.file].emplace_back(at, &each);
    }
  }

  std::vector<clock_shift> run() {
    const auto has_some = std::ranges::find_if(channels_of_, [](const auto& each) { return !each.empty(); });
    spread_from(has_some == channels_of_.end() ? 0 : static_cast<std::size_t>(has_some - channels_of_.begin()), true);
    for (std::size_t at = 0; at < files_.size(); ++at) {
      if (!is_placed_[at]) spread_from(at, false);
    }
    return std::move(shifts_);
  }

 private:
  // One host has one clock, which is better than any estimate.
  void place(std::size_t file, const clock_shift& shift) {
    const auto host = on_host_.find(files_[file].host);
    for (const std::size_t each : host != on_host_.end() ? host->second : std::vector{file}) {
      shifts_[each] = shift, is_placed_[each] = true;
      placed_.push_back(each);
    }
  }

  void follow(std::size_t file, bool messages) {
    for (const auto& [number, known] : channels_of_[file]) {
      const channel& its = found_.channels[number];
      if (its.is_of_messages != messages || is_used_[number]) continue;
      is_used_[number] = true;
      for (const channel_member& each : its.members) {
        auto shift = is_placed_[each.file] ? std::nullopt : shift_by_ends(each, *known, messages, found_);
        if (!shift) continue;
        const clock_shift& base = shifts_[file];
        shift->shift_ns =
            static_cast<std::int64_t>(static_cast<u64>(shift->shift_ns) + static_cast<u64>(base.shift_ns));
        if (base.by == clock_shift::collectives)
          shift->uncertainty_ns = shift->uncertainty_ns.value_or(0) + base.uncertainty_ns.value_or(0);
        place(each.file, *shift);
      }
    }
  }

  // The two ends of a message differ more, so messages serve only where no collective does.
  void spread_from(std::size_t root, bool is_first) {
    placed_.clear();
    place(root, is_first && !files_[root].host.empty() ? clock_shift{0, least_uncertainty_ns, clock_shift::same_host}
                                                       : clock_shift());
    for (std::size_t by_collectives = 0, by_messages = 0; by_messages < placed_.size();)
      by_collectives < placed_.size() ? follow(placed_[by_collectives++], false) : follow(placed_[by_messages++], true);
  }

  const collectives& found_;
  const std::vector<stream::file_facts>& files_;
  std::vector<clock_shift> shifts_;
  std::vector<bool> is_placed_;
  std::vector<std::vector<std::pair<std::size_t, const channel_member*>>> channels_of_;
  std::vector<bool> is_used_;
  std::map<std::string_view, std::vector<std::size_t>> on_host_;
  std::vector<std::size_t> placed_;
};

}  // namespace

std::vector<clock_shift> align_clocks(const collectives& found, const std::vector<stream::file_facts>& files) {
  return files.size() < 2 ? std::vector<clock_shift>(files.size()) : clock_aligner(found, files).run();
}

}  // namespace kernlight::topics
