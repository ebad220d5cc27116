// What is kept of one rank's collectives: sums of all, and the times of the latest.
#pragma once

#include <deque>

#include "stream/context.hpp"
#include "topics/steps/places.hpp"

namespace kernlight::topics {

using format::collective_kind;

struct group_key {
  std::string name, description;
  u64 ranks = 0, first_rank_plus_one = 0, rank_stride = 0;
  bool on_host = false;
  bool is_assumed = false;  // it stands for all the kernels of communication in a file that names no group

  auto operator<=>(const group_key&) const = default;
  // Such as "0 (default_pg)".
  [[nodiscard]] std::string label() const;
  // Of the member at that place, in the job.
  [[nodiscard]] std::optional<u64> rank_at(u64 place) const {
    return rank_stride == 0 ? std::nullopt : std::optional(first_rank_plus_one - 1 + place * rank_stride);
  }
  void fields(auto& visit) { visit(name, description, ranks, first_rank_plus_one, rank_stride, on_host, is_assumed); }
};

// What many calls have in common.
struct call_key {
  std::uint32_t group = 0;
  collective_kind kind = collective_kind::unknown;
  u64 bytes = 0;
  bool is_rounded = false;  // up to a power of two, because there are too many sizes
  std::string dtype;
  bool is_steady = false;
  host_place place;

  auto operator<=>(const call_key&) const = default;
  // Whether two ranks can be in the same collective with these.
  [[nodiscard]] bool agrees_with(const call_key& other) const;
  // Such as "all_reduce of 4.19 MB at train.py:31".
  [[nodiscard]] std::string label() const;
  void fields(auto& visit) { visit(group, kind, bytes, is_rounded, dtype, is_steady, place); }
};

struct call_sums {
  u64 count = 0, bytes = 0;
  u64 timed = 0, ns = 0, whole_ns = 0;  // the first time counts a kernel once, however many sends share it
  u64 in_a_row = 0, in_a_row_ns = 0;    // small ones that follow one from the same line at once
  // Of those that were matched with other ranks'.
  u64 matched = 0, matched_ns = 0, waiting_ns = 0, transfer_ns = 0;

  void operator+=(const call_sums& more);
  void fields(auto& visit) { visit(count, bytes, timed, ns, whole_ns, in_a_row, in_a_row_ns); }
};

struct timed_call {
  u64 number = 0;  // its sequence number, and above 40 bits its replay
  u64 start = 0;   // on the wall clock
  float duration = 0;
  std::uint32_t call = 0;

  [[nodiscard]] u64 end() const { return start + static_cast<u64>(duration); }
  void fields(auto& visit) { visit(number, start, duration, call); }
};

struct open_call {
  u64 number = 0, time = 0, flags = 0;  // the time is on the wall clock
  std::uint32_t call = 0;

  void fields(auto& visit) { visit(number, time, flags, call); }
};

// A rank's collectives in one group, or its sends to one peer, or its receives from one.
struct call_series {
  std::uint32_t group = 0;
  u64 member_plus_one = 0, peer_plus_one = 0, device = 0;
  bool is_sent = false, is_counted = false, shares_kernels = false;
  std::vector<timed_call> latest;  // by their numbers
  u64 last_finished = 0;
  std::vector<open_call> open;  // those that had not finished at the end, by their numbers

  void fields(auto& visit) {
    visit(group, member_plus_one, peer_plus_one, device, is_sent, is_counted, shares_kernels, latest, last_finished,
          open);
  }
};

struct rank_log {
  std::vector<call_series> series;
  u64 host_ns = 0;              // in which Gloo was at work, in steady steps
  bool sends_messages = false;  // in those
  bool has_pauses = false;
  std::string last_seen;  // such as "aten::item at train.py:48, in step/loss"
  u64 last_seen_at = 0;   // on the wall clock

  void fields(auto& visit) { visit(series, host_ns, sends_messages, has_pauses, last_seen, last_seen_at); }
};

// Gives each different key a number, from 0.
template <class Key>
class key_list {
 public:
  std::uint32_t number_of(const Key& key) {
    const auto [entry, is_new] = numbers_.try_emplace(key, static_cast<std::uint32_t>(keys_.size()));
    if (is_new) keys_.push_back(key);
    return entry->second;
  }
  const Key& operator[](std::size_t number) const { return keys_[number]; }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  void fields(auto& visit) { visit(keys_); }

 private:
  std::map<Key, std::uint32_t> numbers_;
  std::vector<Key> keys_;
};

// Of one file, or of all.
struct call_tables {
  key_list<group_key> groups;
  key_list<call_key> calls;
  std::vector<call_sums> sums;  // for each of the calls
  std::vector<rank_log> by_file;

  void fields(auto& visit) { visit(groups, calls, sums, by_file); }
};

}  // namespace kernlight::topics
