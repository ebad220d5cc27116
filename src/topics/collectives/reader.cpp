#include "topics/collectives/reader.hpp"

#include <bit>

#include "topics/collectives/callers.hpp"
#include "topics/steps/rank_budget.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_series = 256, most_sizes = 64;
constexpr u64 longest_time = u64{1} << 60;

}  // namespace

std::uint32_t collective_reader::group_of(const format::collective_call& call) {
  if (!std::exchange(has_records_, true)) made_ = {}, log_ = {}, series_.clear(), keys_.clear(), kept_ = 0;
  const u64 on_host = call.flags & format::collective::on_host;
  const auto [known, is_new] =
      groups_.try_emplace({call.group, call.ranks, call.first_rank_plus_one, call.rank_stride, on_host});
  if (!is_new) return known->second;
  const u64 stride = call.first_rank_plus_one != 0 ? call.rank_stride : 0;
  return known->second = made_.groups.number_of({in_.names[call.group].text, in_.names[call.description].text,
                                                 call.ranks, call.first_rank_plus_one, stride, on_host != 0});
}

std::uint32_t collective_reader::key_of(const format::collective_call& call, std::uint32_t group) {
  const auto identity = [&](u64 bytes, u64 is_rounded) {
    return std::array<u64, 6>{group, call.name, bytes, call.dtype, call.site, 2 * is_rounded + (in_.is_steady ? 1 : 0)};
  };
  if (const auto known = keys_.find(identity(call.bytes, 0)); known != keys_.end()) return known->second;
  std::set<u64>& sizes = sizes_[{group, call.name}];
  if (sizes.size() < most_sizes) sizes.insert(call.bytes);
  const bool is_rounded = !sizes.contains(call.bytes);
  const u64 bytes = is_rounded ? std::bit_ceil(std::min(call.bytes, u64{1} << 63)) : call.bytes;
  const auto [entry, is_new] = keys_.try_emplace(identity(bytes, is_rounded ? 1 : 0));
  if (!is_new) return entry->second;
  const stream::site& at = in_.sites[call.site];
  entry->second = made_.calls.number_of({group, format::collective_named(in_.names[call.name].text), bytes, is_rounded,
                                         in_.names[call.dtype].text, in_.is_steady,
                                         host_place::at(at, part::communication, describe_collective_at(at))});
  made_.sums.resize(made_.calls.size());
  return entry->second;
}

collective_reader::growing* collective_reader::series_of(const format::collective_call& call, std::uint32_t group,
                                                         collective_kind kind) {
  const u64 peer = is_point_to_point(kind) ? call.peer_plus_one : 0;
  const std::array<u64, 3> key = {group, peer, kind == collective_kind::send ? 1U : 0U};
  if (is_point_to_point(kind) && (peer == 0 || (series_.size() >= most_series && !series_.contains(key))))
    return nullptr;
  growing& its = series_[key];
  its.series.group = group, its.series.peer_plus_one = peer, its.series.is_sent = key[2] != 0;
  its.series.is_counted = its.series.is_counted || (call.flags & format::collective::counted) != 0;
  if (call.member_plus_one != 0) its.series.member_plus_one = call.member_plus_one;
  return &its;
}

// Within a module or the backward pass, each usually needs what was computed from the one before.
void collective_reader::note_row(growing& its, const format::collective& collective, call_sums& sums) {
  constexpr u64 small_bytes = 256U << 10, most_launches_apart = 3, longest_gap_ns = 200'000;
  const u64 end = collective.start + collective.duration;
  const stream::site& at = in_.sites[collective.site];
  if (collective.bytes > 0 && std::max(collective.bytes, its.bytes) <= small_bytes && collective.site == its.site &&
      at.module == nullptr && at.backward == nullptr && collective.replay == 0 &&
      collective.launch - its.launch <= most_launches_apart && end > its.end &&
      collective.start <= its.end + std::max(longest_gap_ns, collective.duration)) {
    ++sums.in_a_row, sums.in_a_row_ns += end - its.end;
  }
  its.site = collective.site, its.launch = collective.launch, its.end = end, its.bytes = collective.bytes;
}

// The longest series gives way, so a group that is seldom used keeps a long past.
void collective_reader::keep(growing& its, const timed_call& call) {
  its.latest.push_back(call);
  if (++kept_ <= most_kept(in_.facts.process.ranks)) return;
  std::deque<timed_call>& longest =
      std::ranges::max_element(series_, {}, [](const auto& each) { return each.second.latest.size(); })->second.latest;
  const std::size_t dropped = longest.size() / 16 + 1;
  longest.erase(longest.begin(), longest.begin() + static_cast<std::ptrdiff_t>(dropped));
  kept_ -= dropped;
}

void collective_reader::add(const format::collective& collective) {
  const std::uint32_t group = group_of(collective), key = key_of(collective, group);
  const collective_kind kind = made_.calls[key].kind;
  const u64 duration = std::min(collective.duration, longest_time);
  call_sums& sums = made_.sums[key];
  ++sums.count, sums.bytes += collective.bytes;
  open_.erase(collective.id);
  if (in_.is_steady && is_point_to_point(kind)) log_.sends_messages = true;
  // NCCL makes these of sends and receives.
  if (in_.is_steady &&
      (kind == collective_kind::all_to_all || kind == collective_kind::gather || kind == collective_kind::scatter))
    --unexplained_sends_;
  if (const u64 end = collective.start + duration; in_.is_steady && made_.groups[group].on_host && end > host_until_)
    log_.host_ns += end - std::max(collective.start, std::exchange(host_until_, end));
  if (collective.start != 0) {
    ++sums.timed, sums.whole_ns += duration;
    sums.ns += duration / (std::min(collective.others, duration) + 1);
  }
  growing* its = series_of(collective, group, kind);
  if (its == nullptr) return;
  if (collective.start != 0 && !is_point_to_point(kind)) note_row(*its, collective, sums);
  if (collective.sequence == 0) return;

  if (collective.replay == 0) {
    // A group that is made again under its name counts anew.
    if (collective.sequence < its->series.last_finished && collective.time > its->latest_time &&
        !its->series.is_counted && collective.start != 0)
      kept_ -= std::exchange(its->latest, {}).size(), its->series.last_finished = 0;
    its->series.last_finished = std::max(its->series.last_finished, collective.sequence);
    its->latest_time = std::max(its->latest_time, collective.time);
  }
  // Replays are counted only while they are traced.
  const bool may_be_miscounted = collective.replay != 0 && (paused_until_ != 0 || in_.facts.process.overhead_ppm != 0);
  if (collective.start == 0 || may_be_miscounted) return;
  its->series.device = collective.device;
  its->series.shares_kernels = its->series.shares_kernels || collective.others > 0;
  keep(*its, {collective.sequence + (collective.replay << 40), in_.facts.on_wall_clock(collective.start),
              static_cast<float>(duration), key});
}

void collective_reader::add(const format::open_collective& collective) {
  const std::uint32_t group = group_of(collective), key = key_of(collective, group);
  growing* its = series_of(collective, group, made_.calls[key].kind);
  if (its != nullptr && (open_.size() < most_kept(in_.facts.process.ranks) || open_.contains(collective.id)))
    open_[collective.id] = {its, {collective.sequence, collective.time, collective.flags, key}};
}

void collective_reader::add_unnamed(const format::kernel& kernel, const stream::symbol& symbol) {
  if (in_.is_steady && symbol.name.find("SendRecv") != std::string::npos) ++unexplained_sends_;
  if (has_records_) return;
  const auto [known, is_new] = keys_.try_emplace({symbol.number, in_.is_steady ? 1U : 0U});
  if (is_new) {
    const std::uint32_t group = made_.groups.number_of({.is_assumed = true});
    known->second = made_.calls.number_of(
        {group, format::collective_named(symbol.name), 0, false, symbol.name.substr(0, 100), in_.is_steady});
    made_.sums.resize(made_.calls.size());
  }
  growing& its = series_[{}];
  its.series.is_counted = true, its.series.device = kernel.device;
  keep(its, {++its.series.last_finished, in_.facts.on_wall_clock(kernel.start),
             static_cast<float>(std::min(kernel.duration, longest_time)), known->second});
}

void collective_reader::add(const format::pause& pause) {
  paused_until_ = std::max(paused_until_, pause.start + pause.duration);
}

// A program that starts its own processes often sets no RANK.
void collective_reader::name_rank() {
  for (const auto& [key, its] : series_) {
    const u64 member = its.series.member_plus_one;
    if (in_.facts.process.rank_plus_one != 0 || member == 0) continue;
    if (const auto rank = made_.groups[its.series.group].rank_at(member - 1))
      in_.facts.process.rank_plus_one = *rank + 1;
    else if (made_.groups.size() == 1)
      in_.facts.process.rank_plus_one = member;
  }
}

// Tracing may have been switched off before one that had begun could finish.
void collective_reader::note_open_calls() {
  if (in_.facts.process.overhead_ppm != 0) return;
  for (auto& [id, each] : open_) {
    auto& [its, call] = each;
    if (call.time < paused_until_ || call.time < its->latest_time) continue;
    call.time = in_.facts.on_wall_clock(call.time);
    its->series.open.push_back(call);
  }
}

call_tables collective_reader::finish() {
  name_rank();
  note_open_calls();
  for (auto& [key, its] : series_) {
    its.series.latest.assign(its.latest.begin(), its.latest.end());
    if (!std::ranges::is_sorted(its.latest, {}, &timed_call::number))
      std::ranges::stable_sort(its.series.latest, {}, &timed_call::number);
    std::ranges::stable_sort(its.series.open, {}, &open_call::number);
    log_.series.push_back(std::move(its.series));
  }
  log_.sends_messages = log_.sends_messages || unexplained_sends_ > 0;
  log_.has_pauses = paused_until_ != 0 || in_.facts.process.overhead_ppm != 0;
  const stream::site& at = in_.sites[seen_site_];
  if (seen_at_ != 0) {
    log_.last_seen = host_place::at(at, part::other, at.outermost_op != nullptr ? at.outermost_op->text : "").label();
    log_.last_seen_at = in_.facts.on_wall_clock(seen_at_);
  }
  if (open_path_ != 0)
    log_.last_seen += fmt::format("{}the scope {}", seen_at_ != 0 ? ", within " : "", in_.names.joined(open_path_));
  made_.by_file = {std::move(log_)};
  return std::move(made_);
}

}  // namespace kernlight::topics
