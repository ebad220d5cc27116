#include "record/collective_writer.hpp"

#include <algorithm>

#include "record/losses.hpp"

namespace kernlight::record {
namespace {

constexpr std::size_t most_unlaunched = 1U << 12, most_unfinished = 1U << 16;

bool is_of_nccl(u64 kernel) { return names[low(kernel)].text.find("nccl") != std::string::npos; }

void keep_within_bound(auto& unfinished) {
  if (unfinished.size() <= most_unfinished) return;
  unfinished.erase(unfinished.begin());
  count_loss(loss::collectives);
}

}  // namespace

template <class Record>
void collective_writer::write(const entry& of, Record row, const sink* only) {
  for (sink* file : files_of_(of.audience)) {
    if (only != nullptr && file != only) continue;
    row.path = file->path_of(of.where);
    row.site = file->keeps(options::operators) ? of.where.site : 0;
    file->add_at(row.time, row);
  }
}

[[gnu::noinline]] const u64* collective_writer::begin(event_header header, const u64* words, tick_converter& clock) {
  format::collective_call call;
  std::memcpy(static_cast<void*>(&call), words + 3, sizeof call);
  call.id = ++last_id_;
  call.time = clock.to_ns(words[0]);
  const entry made{{call}, {low(call.path), high(call.path), low(call.site)}, header.audience};
  if ((call.flags & format::collective::on_host) != 0) {
    on_host_[{words[1], words[0]}] = made;
    keep_within_bound(on_host_);
  } else {
    batch& waiting = unlaunched_[call.thread];
    if (waiting.size() >= most_unlaunched) {
      for (const entry& each : std::exchange(waiting, {})) write(each, each.row);
    }
    waiting.push_back(made);
  }
  return words + 3 + words_for(sizeof call);
}

[[gnu::noinline]] void collective_writer::on_return(u64 thread) {
  if (const auto found = unlaunched_.find(thread); found != unlaunched_.end()) found->second.back().has_returned = true;
}

[[gnu::noinline]] const u64* collective_writer::end_on_host(event_header header, const u64* words) {
  host_ends_.push_back({words[2], words[1], words[0], header.detail != 0});
  return words + 3;
}

void collective_writer::settle(u64 until_ticks, tick_converter& clock) {
  std::ranges::sort(host_ends_, {}, &host_end::end_ticks);
  const auto later = std::ranges::lower_bound(host_ends_, until_ticks, {}, &host_end::end_ticks);
  for (const host_end& end : std::span(host_ends_.begin(), later)) {
    // Others may have had its address before, or have it by now.
    const auto first = on_host_.lower_bound({end.work, 0}), last = on_host_.upper_bound({end.work, end.end_ticks});
    if (first == last) continue;
    const auto found = std::prev(last);
    format::collective& row = found->second.row;
    if (end.has_failed) {
      row.flags |= format::open_collective::failed;
      write(found->second, format::open_collective{row});
    } else {
      row.start = end.start_ticks != 0 ? clock.to_ns(end.start_ticks) : row.time;
      row.duration = std::max(clock.to_ns(end.end_ticks), row.start) - row.start;
      write(found->second, row);
    }
    on_host_.erase(first, last);
  }
  host_ends_.erase(host_ends_.begin(), later);
}

[[gnu::noinline]] void collective_writer::join(u64 thread, const indexed_launch& launch) {
  const auto found = unlaunched_.find(thread);
  if (found == unlaunched_.end() || launch.operation != format::operation::kernel) return;
  batch& waiting = found->second;
  // One has no kernel if the program has gone on to other work, or if it is empty.
  const bool is_nccls = is_of_nccl(launch.name);
  std::erase_if(waiting, [&](const entry& each) {
    const bool has_none = each.has_returned && (!is_nccls || (each.row.bytes == 0 && each.row.peer_plus_one == 0));
    if (has_none) write(each, each.row);
    return has_none;
  });
  if (is_nccls && !waiting.empty()) {
    // A batch has a kernel for each group, in which the collectives act as one.
    batch& joined = launched_[launch.id];
    std::erase_if(waiting, [&, group = waiting[0].row.group](const entry& each) {
      if (each.row.group != group) return false;
      const auto like = std::ranges::find_if(joined, [&](const entry& earlier) {
        return each.row.peer_plus_one == 0 && earlier.row.name == each.row.name;
      });
      like == joined.end() ? joined.push_back(each) : void(like->row.bytes += each.row.bytes);
      return true;
    });
    for (entry& each : joined) each.row.others = joined.size() - 1, each.has_returned = false;
    keep_within_bound(launched_);
  }
  if (waiting.empty()) unlaunched_.erase(found);
}

void collective_writer::on_withdraw(const indexed_launch& launch) {
  auto taken = launched_.extract(launch.id);
  if (taken.empty()) return;
  captured_[launch.correlation] = std::move(taken.mapped());
  keep_within_bound(captured_);
}

[[gnu::noinline]] void collective_writer::finish(const format::kernel& kernel, const indexed_launch& launch,
                                                 u32 captured_by) {
  const bool is_replayed = launch.operation == format::operation::graph;
  std::map<u64, batch>& among = is_replayed ? captured_ : launched_;
  const auto found = among.find(is_replayed ? captured_by : launch.id);
  if (found == among.end() || !is_of_nccl(kernel.name)) return;
  for (entry& each : found->second) {
    format::collective& row = each.row;
    if (is_replayed) ++row.replay, row.time = launch.time, each.audience = launch.audience;
    row.launch = launch.id, row.start = kernel.start, row.duration = kernel.duration, row.device = kernel.device;
    write(each, row);
  }
  if (!is_replayed) among.erase(found);
}

void collective_writer::announce(u64 before, const sink* only) {
  const auto offer = [&](entry& each) {
    format::open_collective row{each.row};
    if (each.has_returned) row.flags |= format::open_collective::unlaunched;
    if (row.time >= before || each.announced_with == row.flags) return;
    write(each, row, only);
    if (only == nullptr) each.announced_with = row.flags;
  };
  for (auto* some : {&unlaunched_, &launched_}) {
    for (auto& [key, each] : *some) std::ranges::for_each(each, offer);
  }
  for (auto& [work, each] : on_host_) offer(each);
}

}  // namespace kernlight::record
