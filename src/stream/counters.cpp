#include "stream/counters.hpp"

#include <bit>
#include <cmath>

#include "format/hash.hpp"
#include "stats/shares.hpp"

namespace kernlight::stream {
namespace {

using format::counter;

constexpr std::size_t most_kept_samples = 1U << 16, most_kinds = 1536, most_pieces = 1U << 21;
constexpr u64 most_kept_ns = 30'000'000'000, longest_sample_ns = 1'000'000'000;
// By so much may the times of samples and of work disagree.
constexpr u64 blur_ns = 1'000;

u64 hash_of_words(const auto& words) {
  return format::hash(std::string_view(reinterpret_cast<const char*>(words.data()), sizeof words));
}

u64 length_class(u64 ns) { return static_cast<u64>(std::bit_width(ns)) / 2; }

struct kept_sample : format::counter_sample {
  u64 burst = 0;

  [[nodiscard]] u64 end() const { return start + duration; }
};

// Each time that there are too many, every second burst goes.
std::vector<kept_sample> read_samples(const input& file) {
  std::vector<kept_sample> kept;
  u64 burst = 0, burst_size = 0, latest_end = 0, every = 1, kept_ns = 0;
  context(file).read([&](const format::counter_sample& sample) {
    if (sample.duration == 0 || sample.duration > longest_sample_ns || sample.start > ~sample.duration) return;
    if (std::exchange(latest_end, sample.start + sample.duration) != sample.start || ++burst_size == 1024)
      ++burst, burst_size = 0;
    if ((burst - 1) % every != 0) return;
    kept.push_back({sample, burst}), kept_ns += sample.duration;
    if ((kept.size() < most_kept_samples && kept_ns < most_kept_ns) || kept.front().burst == burst) return;
    every *= 2, kept_ns = 0;
    std::erase_if(kept, [&](const kept_sample& each) { return (each.burst - 1) % every != 0; });
    for (const kept_sample& each : kept) kept_ns += each.duration;
  });
  std::ranges::sort(kept, {}, [](const kept_sample& each) { return std::pair(each.device, each.start); });
  return kept;
}

class sample_join {
 public:
  struct kind {
    u64 key = 0, launches = 0, total_ns = 0;  // of those that were sampled
    u64 alone_ns = 0, crowded_ns = 0, foreign_ns = 0, bursts = 0, latest_burst = 0, offered = 0;
    double mixed_ns = 0;  // of `alone_ns`, weighted by how much of its samples' work was of other kinds
  };

  explicit sample_join(const input& file) : samples(read_samples(file)), is_spoilt_(samples.size()) {
    if (samples.empty()) return;
    context in(file);
    const auto on_kernel = [&](const format::kernel& kernel) { add(kernel, in, true); };
    const auto on_transfer = [&](const format::transfer& transfer) {
      const auto is_host = [](format::memory at) {
        return at == format::memory::pageable || at == format::memory::pinned;
      };
      add(transfer, in, !is_host(transfer.source) && !is_host(transfer.destination));
    };
    in.read(format::visitors{on_kernel, on_transfer});
    std::ranges::sort(pieces_, {}, [](const piece& each) { return std::pair(each.sample, each.start); });
    find_foreign_bursts();
    for (auto first = pieces_.begin(); first != pieces_.end();) {
      const auto end = std::find_if(first, pieces_.end(), [&](const piece& it) { return it.sample != first->sample; });
      mix({std::exchange(first, end), end});
    }
    mixed.finish(kinds.size());
  }

  // For each sample that is in `mixed`.
  [[nodiscard]] std::vector<double> amounts_of(std::size_t which) const {
    std::vector<double> amounts;
    amounts.reserve(used_.size());
    for (const auto& [sample, busy_ns] : used_) {
      const auto duration = static_cast<double>(sample->duration);
      // The clock also runs between kernels.
      const double scale = format::is_share(which) ? duration / format::counter_sample::whole
                           : which == static_cast<std::size_t>(counter::cycles) ? busy_ns / duration
                                                                                : 1;
      amounts.push_back(static_cast<double>(sample->values[which]) * scale);
    }
    return amounts;
  }

  const std::vector<kept_sample> samples;
  std::set<u64> foreign_bursts;
  std::vector<kind> kinds;
  stats::mixture mixed;

 private:
  struct piece {
    std::uint32_t sample, kind, start, end;  // its times count from the sample's start
    bool crowds;
  };

  void add(const auto& work, const context& in, bool crowds) {
    const u64 end = work.start + work.duration, start = end - in.own_ns;
    auto sample = std::ranges::partition_point(samples, [&](const kept_sample& each) {
      return std::pair(each.device, each.end()) <= std::pair(work.device, start);
    });
    const auto is_within = [&] {
      return sample != samples.end() && sample->device == work.device && sample->start < end;
    };
    if (start >= end || !is_within()) return;
    const u64 key = counter_figures::kind_of(work, in);
    const bool has_room = pieces_.size() < most_pieces && (kinds.size() < most_kinds || numbers_.contains(key));
    if (has_room && numbers_.try_emplace(key, kinds.size()).second) kinds.push_back({key});
    const std::size_t number = has_room ? numbers_[key] : 0;
    if (has_room) ++kinds[number].launches, kinds[number].total_ns += in.own_ns;
    for (; is_within(); ++sample) {
      const auto at = static_cast<std::uint32_t>(sample - samples.begin());
      const auto within = [&](u64 time) {
        return static_cast<std::uint32_t>(std::clamp(time, sample->start, sample->end()) - sample->start);
      };
      if (has_room) pieces_.push_back({at, static_cast<std::uint32_t>(number), within(start), within(end), crowds});
      if (!has_room) is_spoilt_[at] = true;
    }
  }

  // The counters are the whole device's. Another process shows by a switch of context in the midst of recorded work,
  // or by SMs that are busy while there is none. Setting up the counters causes one switch too.
  void find_foreign_bursts() {
    std::vector<bool> has_work = is_spoilt_;
    for (const piece& each : pieces_) has_work[each.sample] = true;
    for (std::size_t at = 1; at + 1 < samples.size(); ++at) {
      const bool is_inner = samples[at - 1].burst == samples[at + 1].burst;
      const bool is_unexplained =
          is_inner && !has_work[at - 1] && !has_work[at] && !has_work[at + 1] &&
          static_cast<double>(samples[at].values[counter::busy_sms]) > format::counter_sample::whole / 20;
      const bool is_switched = is_inner && has_work[at - 1] && samples[at - 1].values[counter::switching] == 0 &&
                               samples[at].values[counter::switching] > 0;
      if (is_unexplained || is_switched) foreign_bursts.insert(samples[at].burst);
    }
  }

  // Kernels that run side by side slow each other, so their rates do not add up.
  void mix(std::span<const piece> pieces) {
    const kept_sample& sample = samples[pieces[0].sample];
    u64 busy_ns = 0, twice_ns = 0;
    std::uint32_t reached = 0;
    for (const piece& each : pieces) {
      busy_ns += each.end - each.start;
      if (!each.crowds) continue;
      twice_ns += std::clamp(reached, each.start, each.end) - each.start;
      reached = std::max(reached, each.end);
    }
    const bool is_foreign = foreign_bursts.contains(sample.burst), is_crowded = twice_ns > busy_ns / 20;
    if (is_spoilt_[pieces[0].sample]) return;
    std::map<std::uint32_t, stats::mixture::part> by_kind;
    for (const piece& each : pieces) {
      kind& its = kinds[each.kind];
      (is_foreign ? its.foreign_ns : is_crowded ? its.crowded_ns : its.alone_ns) += each.end - each.start;
      if (is_foreign || is_crowded) continue;
      const bool is_new_burst = std::exchange(its.latest_burst, sample.burst) != sample.burst;
      stats::mixture::part& part =
          by_kind.try_emplace(each.kind, stats::mixture::part{each.kind, 0, !is_new_burst && each.start == 0})
              .first->second;
      part.time += static_cast<float>(each.end - each.start);
      its.bursts += is_new_burst ? 1 : 0;
      its.offered = sample.offered;
    }
    if (by_kind.empty()) return;
    std::vector<stats::mixture::part> parts;
    parts.reserve(by_kind.size());
    for (const auto& [number, part] : by_kind) {
      parts.push_back(part);
      kinds[number].mixed_ns += part.time * (1 - part.time / static_cast<double>(busy_ns));
    }
    mixed.add_sample(parts);
    used_.emplace_back(&sample, static_cast<double>(busy_ns));
  }

  std::vector<bool> is_spoilt_;  // it holds work beyond the limits
  std::unordered_map<u64, std::size_t> numbers_;
  std::vector<piece> pieces_;
  std::vector<std::pair<const kept_sample*, double>> used_;
};

// A kernel may differ along its way, so it takes a whole launch, or pieces from several bursts.
std::optional<uncounted> why_uncounted(const sample_join::kind& its) {
  if (its.crowded_ns > its.alone_ns / 3) return uncounted::overlap;
  if (its.foreign_ns > its.alone_ns) return uncounted::another_process;
  const bool has_a_launch = its.alone_ns > 0 && its.alone_ns >= its.total_ns / its.launches / 10 * 9;
  return has_a_launch || its.bursts >= 4 ? std::nullopt : std::optional(uncounted::too_few_samples);
}

}  // namespace

u64 counter_figures::kind_of(const format::kernel& kernel, const context& in) {
  const call_pointer& call = in.calls[kernel.call];
  return hash_of_words(std::array{kernel.device, kernel.name, kernel.grid_x, kernel.grid_y, kernel.grid_z,
                                  kernel.block_x * kernel.block_y * kernel.block_z, kernel.registers,
                                  kernel.dynamic_shared_bytes, call ? call->tensors().bytes : kernel.inputs,
                                  length_class(in.own_ns)});
}

u64 counter_figures::kind_of(const format::transfer& transfer, const context& in) {
  return hash_of_words(std::array{transfer.device, static_cast<u64>(transfer.operation),
                                  static_cast<u64>(transfer.source), static_cast<u64>(transfer.destination),
                                  length_class(in.own_ns)});
}

counter_figures::counter_figures(const input& file) {
  const sample_join join(file);
  for (const kept_sample& each : join.samples) {
    sampled_ns += each.duration;
    if (join.foreign_bursts.contains(each.burst)) foreign_ns += each.duration;
  }
  for (const sample_join::kind& each : join.kinds) by_kind_[each.key] = {why_uncounted(each), each.offered};
  for (std::size_t which = 0; which < format::counter_count && !join.kinds.empty(); ++which) {
    const std::vector<stats::mixture::estimate> rates = join.mixed.rates(join.amounts_of(which));
    for (std::size_t at = 0; at < rates.size(); ++at) {
      const sample_join::kind& its = join.kinds[at];
      const double blurred = stats::ratio(blur_ns, its.alone_ns) * std::sqrt(static_cast<double>(its.launches));
      // What its neighbours do as they start and end is partly taken for its own.
      const double mixed = its.mixed_ns * stats::ratio(1, its.alone_ns) / 5;
      const double unsure = std::hypot(blurred, mixed, stats::ratio(its.crowded_ns, its.alone_ns + its.crowded_ns) / 2);
      by_kind_[its.key].of[which] = {rates[at].rate, std::hypot(rates[at].margin, unsure * rates[at].rate)};
    }
  }
}

}  // namespace kernlight::stream
