// What bounds each kernel, by the hardware's counters.
#pragma once

#include "topics/question.hpp"
#include "topics/roofline/cells.hpp"

namespace kernlight::topics {

// The launches of a kernel that findings go by, and that are alike.
struct launch_group {
  format::kernel launch;
  format::device device;
  stream::tensor_sizes tensors;  // of one launch
  u64 count = 0, ns = 0;
  counted work;

  void fields(auto& visit) { visit(launch, device, tensors, count, ns, work); }
};

// Without the trials of Triton's autotuner.
struct counted_kernel {
  counted work;
  u64 count = 0, ns = 0;
  double tensor_bytes = 0;
  std::map<u64, launch_group> groups;  // those with figures

  [[nodiscard]] counted_time mean_launch() const {
    return {work, stats::ratio(ns, count), tensor_bytes * stats::ratio(1, count)};
  }
  void fields(auto& visit) { visit(work, count, ns, tensor_bytes, groups); }
};

class roofline {
 public:
  static constexpr auto name = "roofline";

  void read(const format::kernel& kernel, stream::context& in) {
    if (in.counters) [[unlikely]]
      add(kernel, in);
  }
  void end_file(stream::context& in);
  void merge(roofline& part, const stream::placement& at);
  void fields(auto& visit) { visit(rows, was_asked_for, sampled_ns, foreign_ns); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  // Null without counters.
  [[nodiscard]] const counted_kernel* named(const std::string& kernel) const {
    const auto found = rows.find(kernel);
    return found == rows.end() ? nullptr : &found->second;
  }

  std::map<std::string, counted_kernel> rows;
  bool was_asked_for = false;
  u64 sampled_ns = 0, foreign_ns = 0;

 private:
  void add(const format::kernel& kernel, stream::context& in);

  std::vector<counted_kernel*> found_;  // while a file is read, by the symbol's number
};

}  // namespace kernlight::topics
