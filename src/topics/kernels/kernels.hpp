// Each kernel's times, by its demangled name.
#pragma once

#include <deque>

#include "code/origin.hpp"
#include "topics/kernels/kinds.hpp"
#include "topics/kernels/unfilled.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

// Of the launches that Triton described.
struct triton_launches {
  u64 launches = 0, trials = 0, trials_ns = 0;
  u64 replays_without_call = 0;
  format::metric_map metrics;                                 // without the trials, as is the next
  std::map<std::string, std::pair<u64, u64>> time_and_count;  // by compilation
  // Of the longer launches that findings go by.
  double tensor_bytes = 0, misaligned_bytes = 0;
  u64 tensors_ns = 0;

  void fields(auto& visit) {
    visit(launches, trials, trials_ns, replays_without_call, metrics, time_and_count, tensor_bytes, misaligned_bytes,
          tensors_ns);
  }
};

// A kernel outside a graph that takes less is tiny.
inline constexpr u64 tiny_kernel_ns = 5'000;

struct kernel_row {
  std::string name;
  stats::distribution durations;  // each launch's share of its stream; see stream/stream_time.hpp
  stats::distribution steady;     // the same in steady steps, of the files that have those
  u64 advised_ns = 0;             // what findings go by: without start-up, warm-up and trials
  u64 by_aten_ns = 0;             // the part of that which ATen's operators launched
  u64 untimed = 0;                // launches for which no GPU record came
  format::kernel slowest;         // its `path` is a node
  triton_launches triton;
  unfilled_time unfilled;
  stats::distribution in_files;  // its total in each process that has it
  std::size_t slowest_file = 0;
  std::map<std::size_t, u64> in_cycles;  // the same for those that may have further files, until all are merged

  void add_total(std::size_t file, u64 ns) {
    if (ns > in_files.max()) slowest_file = file;
    in_files.add(ns);
  }

  // If so, the user can change neither its code nor its grid.
  [[nodiscard]] bool is_of_a_library() const { return by_aten_ns > advised_ns / 2 || has_a_library_name(name); }
  [[nodiscard]] u64 count() const { return durations.count() + untimed; }
  [[nodiscard]] u64 total_ns() const { return durations.total().value_or(0); }
  [[nodiscard]] const stats::distribution& times(bool only_steady) const { return only_steady ? steady : durations; }
  void fields(auto& visit) {
    visit(name, durations, steady, advised_ns, by_aten_ns, untimed, slowest, triton, unfilled);
  }
};

class kernels {
 public:
  static constexpr auto name = "kernels";

  void read(const format::launch& launch, stream::context& in);
  void read(const format::kernel& kernel, stream::context& in);
  void read(const format::kernel_total& total, stream::context& in);
  void end_file(stream::context& in);
  void merge(kernels& part, const stream::placement& at);
  void finish(const summary& all);
  void fields(auto& visit) { visit(rows, tiny, advised); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  [[nodiscard]] u64 advised_ns() const;
  // Null if it was never launched.
  [[nodiscard]] const kernel_row* named(const std::string& whole_name) const;
  // Those that were asked for, in that order.
  std::vector<const kernel_row*> select(const question& asked, std::size_t* beyond_top = nullptr) const;

  std::deque<kernel_row> rows;
  // Counts of the launches that findings go by.
  stream::by_node<u64> tiny;
  u64 advised = 0;

 private:
  kernel_row& row_of(const stream::symbol& kernel);
  kernel_row& add_row(const stream::symbol& kernel);
  std::vector<kernel_row*> found_;  // while a file is read, by the symbol's number

  std::unordered_map<std::string, std::size_t> index_;
  unfilled_meter unfilled_;
};

// Where a Triton kernel is defined.
std::optional<code::source_line> defined_at(const summary& all, const kernel_row& kernel);

// The kernel with that name, or the only one that has it as a part. One that was only compiled counts too.
// Throws std::runtime_error, with the closest names.
std::string resolve_kernel(const summary& all, const std::string& name);

}  // namespace kernlight::topics
