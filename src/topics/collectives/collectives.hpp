// Collectives, sends and receives: how long ranks wait in them, how fast they move data, and which never finished.
#pragma once

#include "stream/steps.hpp"
#include "topics/collectives/hangs.hpp"
#include "topics/collectives/reader.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

// How fast a channel moves the large collective that takes most of its time.
struct link_speed {
  std::size_t channel;
  std::uint32_t call;
  double quick_ns;  // a tenth of its transfers take less
  u64 count;        // in steady steps
};

class collectives : public call_tables {
 public:
  static constexpr auto name = "collectives";

  void begin_file(const stream::step_plan& /*plan*/, stream::context& in) {
    reader_ = std::make_unique<collective_reader>(in);
  }
  void read(const format::collective& collective, stream::context& /*in*/) { reader_->add(collective); }
  void read(const format::open_collective& collective, stream::context& /*in*/) { reader_->add(collective); }
  void read(const format::pause& pause, stream::context& /*in*/) { reader_->add(pause); }
  void read(const format::operator_call& call, stream::context& /*in*/) { reader_->add(call); }
  void read(const format::scope& scope, stream::context& /*in*/) { reader_->add(scope); }
  void read(const format::kernel& kernel, stream::context& in) {
    if (const stream::symbol& its = in.symbol_of(kernel.name); its.is_collective) [[unlikely]]
      reader_->add_unnamed(kernel, its);
  }
  void end_file(stream::context& in);
  void merge(collectives& part, const stream::placement& at);
  void finish(const summary& all);
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  std::vector<channel> channels;
  std::vector<u64> group_sizes;  // 0: not known
  std::vector<link_speed> links;
  std::vector<stuck_collective> stuck;

 private:
  void measure(std::size_t number);

  std::unique_ptr<collective_reader> reader_;
};

// It leads the report, and `--section` never leaves it out.
struct hangs {
  static constexpr auto name = "hangs";
  static constexpr bool has_notices = true;

  static void describe(const question& asked, report::section& into);
};

// In bytes a second, as nccl-tests defines it. 0 if the number of ranks is not known.
double bus_bandwidth(collective_kind kind, u64 ranks, double algorithm_bandwidth);
std::string describe_bandwidth(double bytes_per_second);
// Such as "rank 3" or "ranks 0-2, 5".
std::string list_ranks(std::vector<u64> ranks);
std::string list_files(const std::vector<std::size_t>& chosen, const std::vector<stream::file_facts>& files);

}  // namespace kernlight::topics
