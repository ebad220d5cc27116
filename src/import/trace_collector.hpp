// Gathers the events of a timeline into a `foreign_trace`, and keeps once what they have in common.
#pragma once

#include "format/hash.hpp"
#include "import/foreign_trace.hpp"

namespace kernlight::importers {

class trace_collector {
 public:
  using u32 = foreign_trace::u32;
  using time = foreign_trace::time;

  enum class source : std::uint8_t { scope, floating_scope, mark, step, call, frame };
  struct host_event {
    std::string_view category, name;
    time start, duration;
    u32 thread;
    u64 correlation;
    const torch_arguments& torch;
  };

  explicit trace_collector(builder& out) : out_(out) {}

  u32 process_of(std::string_view id);
  u32 thread_of(std::string_view process, std::string_view id);

  void add(const host_event& event, source from);
  // `identity` is the hash of all that `make_shape` goes by.
  void add(foreign_trace::work work, u32 lane, u64 identity, const auto& make_shape) {
    const auto [known, is_new] =
        shapes_.try_emplace(hash_of(std::array<u64, 3>{identity, lane, latest_process_}), shapes_.size());
    if (is_new) {
      foreign_trace::shape& made = trace.shapes.emplace_back(make_shape());
      made.lane = lane, made.follows = latest_process_;
    }
    work.shape = known->second;
    trace.works.push_back(work);
  }

  // After the last call. What a process launches or asks for meanwhile becomes a graph, and does not run.
  [[nodiscard]] bool is_capturing(u32 thread, time at) const;
  // `timeless` events had no valid time.
  void write(u64 timeless);

  template <class Numbers>
  static u64 hash_of(const Numbers& numbers) {
    static_assert(std::has_unique_object_representations_v<Numbers>);
    return format::hash({reinterpret_cast<const char*>(&numbers), sizeof numbers});
  }

  foreign_trace trace;

 private:
  struct known_step {
    u32 number = 0;
    bool is_kept = false, keeps_values = false;
    call_effect effect = call_effect::none;
  };
  struct hasher {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return format::hash(text); }
  };
  using numbering = std::unordered_map<std::string, u32, hasher, std::equal_to<>>;

  void note_process(u32 process);
  u32 kind_of(const host_event& event, source from, u64 step, const known_step& known);

  builder& out_;
  numbering threads_, processes_;
  std::unordered_map<u64, known_step> steps_;
  std::unordered_map<u64, u32> kinds_, shapes_;
  std::map<std::pair<u32, time>, bool> captures_;  // by process: whether one begins or ends
  std::unordered_set<u32> seen_processes_;
  std::string key_;
  u32 latest_thread_ = 0, latest_process_ = foreign_trace::none;
  bool lacks_inputs_ = false;
};

}  // namespace kernlight::importers
