// What one rank computes in its steady steps. It tells a slow rank from one that has another job.
#pragma once

#include "stream/context.hpp"
#include "topics/steps/rank_budget.hpp"

namespace kernlight::topics {

struct workload {
  // Whether each has a fifth of its time in kinds of kernels or operators that the other never runs.
  [[nodiscard]] bool is_foreign_to(const workload& other) const;
  // Whether both run the same in a step, with the same grids or shapes.
  [[nodiscard]] bool is_same_as(const workload& other) const { return mark * other.steps == other.mark * steps; }
  void fields(auto& visit) { visit(kinds, places, mark, steps); }

  std::vector<std::pair<u64, u64>> kinds;  // a hash and a time, by the first
  place_times places;
  u64 mark = 0;  // a sum of hashes of all that it ran
  u64 steps = 1;
};

class workload_meter {
 public:
  void add(const format::kernel& kernel, const stream::symbol& symbol, u64 ns) {
    sums& its = at(by_symbol_, symbol.number);
    its.symbol = &symbol, its.mark += 1 + (kernel.grid_x * kernel.grid_y * kernel.grid_z << 24);
    its.ns += ns;
    if (kernel.site != 0) at(by_site_, kernel.site % format::max_names).ns += ns;
  }
  // For a rank without a GPU.
  void add(const format::operator_call& call, stream::context& in);
  workload finish(stream::context& in);

 private:
  struct sums {
    const stream::symbol* symbol = nullptr;
    u64 ns = 0, mark = 0;
  };

  static sums& at(std::vector<sums>& all, std::size_t number) {
    if (number >= all.size()) [[unlikely]]
      all.resize(number + 1);
    return all[number];
  }

  std::vector<sums> by_symbol_, by_site_;
};

}  // namespace kernlight::topics
