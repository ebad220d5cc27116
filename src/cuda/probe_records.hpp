// The records of probes, turned into ours.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "cuda/launch_thinner.hpp"
#include "format/value.hpp"
#include "mode/mode.hpp"
#include "ptx/wire.hpp"
#include "record/collector.hpp"

namespace kernlight::cuda {

// A kernel's table of sites, as its module holds it.
struct probe_table {
  // Throws std::exception for one that makes no sense.
  explicit probe_table(const format::value& described);

  std::uint64_t id, capacity, sites;
  bool is_tritons;
  modes::probing mode;
  std::string encoded;
};

class track_batch {
 public:
  // Without `thinner`, every track is kept.
  void add(const std::shared_ptr<const probe_table>& table, std::uint64_t device, const ptx::wire::header& header,
           std::string_view payload, launch_thinner* thinner);
  [[nodiscard]] bool empty() const { return parts_.empty() && summed_.empty(); }
  void write(record::collector& to);

 private:
  struct summed_launch {
    format::track_part part;
    std::vector<std::uint64_t> words;  // cycles and a count for each site
  };

  void add_to_sum(const format::track_part& track, const launch_thinner::verdict& launch, std::uint64_t sites,
                  std::string_view payload);
  void add_events(const probe_table& table, format::track_part part, const ptx::wire::header& header,
                  std::string_view payload);
  void add_part(format::track_part part);

  std::vector<std::shared_ptr<const probe_table>> tables_;
  std::vector<format::track_part> parts_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, summed_launch> summed_;  // by table and launch
  std::deque<std::string> texts_;
  format::byte_buffer sites_, cycles_;
  std::vector<std::uint64_t> times_;
  std::uint64_t overwritten_ = 0;
};

}  // namespace kernlight::cuda
