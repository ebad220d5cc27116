// Finds the loop of a program in the sequence of its kernels alone.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "format/records.hpp"

namespace kernlight::stream {

using format::u64;

class loop_finder {
 public:
  // A kernel that runs once in each round, after all others that do.
  struct anchor {
    u64 key = 0;
    std::vector<u64> times;  // of its launches
  };

  // What a graph replays has a rhythm of its own, though it ran before the capture too.
  static u64 key_of(const format::kernel& kernel) {
    return kernel.name << 33 ^ kernel.site << 1 ^ (kernel.graph != 0 ? 1 : 0);
  }

  // The first kernels of a run are enough.
  [[nodiscard]] bool is_full() const { return seen_ >= most_kernels; }
  void add(const format::kernel& kernel, u64 launched_at, bool is_trial);
  [[nodiscard]] std::optional<anchor> find() const;

 private:
  static constexpr std::size_t most_kernels = 1U << 18;

  struct sighting {
    u64 launch, time, gpu_ns_before;
  };
  struct kind {
    std::vector<sighting> sightings;
    u64 own_ns = 0;
    bool is_in_graph = false;
    std::pair<const u64, kind>* follower = nullptr;  // the last time. In a loop, that saves the search
  };
  struct rhythm;

  kind& kind_of(u64 key);

  std::unordered_map<u64, kind> kinds_;
  kind *previous_ = nullptr, *latest_ = nullptr;  // `latest_` only if it has a sighting to take back
  u64 gpu_ns_ = 0, seen_ = 0;
};

}  // namespace kernlight::stream
