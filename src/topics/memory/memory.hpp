// What fills each device's memory, what piles up, and why it ran out. docs/memory.md has the rules.
#pragma once

#include "code/origin.hpp"
#include "stream/steps.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

enum class memory_kind : std::uint8_t {
  parameters,
  gradients,
  optimizer_state,
  activations,
  temporaries,
  other,
  earlier,  // it was live before allocations were followed
  untraced  // the totals are known, but not the blocks
};

// For JSON, and for people.
std::string_view name_of(memory_kind kind);
std::string_view words_for(memory_kind kind);

// Who allocated, in words that are the same in every file.
struct memory_place {
  std::string what;    // an operator, or a call of CUDA's with its caller
  std::string module;  // without the numbers of layers
  std::string file;
  u64 line = 0;
  bool is_backward = false;

  auto operator<=>(const memory_place&) const = default;
  [[nodiscard]] std::optional<code::source_line> source() const;
  [[nodiscard]] bool is_in_library() const { return what.find(".so") != std::string::npos; }
  // Such as "aten::mm in backward of lm_head at train.py:48".
  [[nodiscard]] std::string label() const;
  void fields(auto& visit) { visit(what, module, file, line, is_backward); }
};

struct memory_part {
  memory_kind kind = memory_kind::other;
  memory_place place;
  u64 blocks = 0, bytes = 0;

  void fields(auto& visit) { visit(kind, place, blocks, bytes); }
};
// The largest first.
using memory_parts = std::vector<memory_part>;
std::vector<std::pair<memory_kind, u64>> by_kind(const memory_parts& parts);

struct memory_moment {
  u64 time_ns = 0;  // since its recording began
  std::optional<u64> step;
  memory_place place;

  void fields(auto& visit) { visit(time_ns, step, place); }
};

// Memory that grows from step to step.
struct memory_growth {
  memory_place place;                      // that adds the most
  std::optional<memory_place> loss;        // that piles up too, and holds the others through its graph
  u64 step_bytes = 0, own_step_bytes = 0;  // of all places, and of that one
  u64 bytes = 0;                           // so far
  u64 first_step = 0, last_step = 0;
  std::optional<u64> runs_out_at;  // a step
  format::allocator from = format::allocator::tensor;
  bool piles_up = false;    // there are ever more blocks, and not just larger ones
  bool keeps_loss = false;  // with its graph

  void fields(auto& visit) {
    visit(place, loss, step_bytes, own_step_bytes, bytes, first_step, last_step, runs_out_at, from, piles_up,
          keeps_loss);
  }
};

struct memory_failure {
  memory_moment when;
  format::allocator from = format::allocator::tensor;
  u64 requested = 0, count = 1;
  u64 allocated = 0, reserved = 0, earlier_peak = 0;  // the caching allocator's. The last is of steps that ended well
  u64 total = 0;
  std::optional<u64> free;
  u64 limit = 0, of_others = 0, outside = 0;
  u64 graph_pools = 0;  // reserved in those, and not allocated
  bool is_expandable = false, went_on = false;
  memory_parts live;
  std::optional<memory_growth> growth;
  // What is live of many calls of one model within this step.
  u64 calls = 0;
  memory_part of_calls;

  void fields(auto& visit) {
    visit(when, from, requested, count, allocated, reserved, earlier_peak, total, free, limit, of_others, outside,
          graph_pools, is_expandable, went_on, live, growth, calls, of_calls);
  }
};

// Something that happens again and again in steady steps.
struct memory_habit {
  u64 count = 0, steps = 0;
  bool is_usual = false;  // it does in half of them or more
  memory_place place;     // where it does most often

  void fields(auto& visit) { visit(count, steps, is_usual, place); }
};

// Without PyTorch's allocator, the peaks are of CUDA's own allocations on the device, and nothing is outside.
struct device_memory {
  std::size_t file = 0;
  u64 device = 0;
  bool has_allocator = false, is_exact = true, is_partial = false, is_expandable = false;
  u64 total = 0, limit = 0, unexplained = 0;
  u64 peak_allocated = 0, peak_reserved = 0, graph_pools = 0;
  memory_moment peak, reserved_peak;
  memory_parts at_peak, outside;  // the second at its own peak
  u64 peak_outside = 0, peak_managed = 0, peak_pinned = 0;
  std::vector<memory_growth> growths;
  std::vector<memory_failure> failures;  // the latest first
  memory_habit retries, emptyings, mallocs;
  u64 segment_sizes = 0;  // the different ones that were asked for after the first step

  void fields(auto& visit) {
    visit(device, has_allocator, is_exact, is_partial, is_expandable, total, limit, unexplained, peak_allocated,
          peak_reserved, graph_pools, peak, reserved_peak, at_peak, outside, peak_outside, peak_managed, peak_pinned,
          growths, failures, retries, emptyings, mallocs, segment_sizes);
  }
};

class memory_reader;

class memory {
 public:
  static constexpr auto name = "memory";

  memory();
  memory(memory&& other) noexcept;
  memory& operator=(memory&& other) noexcept;
  ~memory();

  void begin_file(const stream::step_plan& plan, stream::context& in);
  void read(const format::step_mark& mark, stream::context& in);
  void read(const format::paced_step& step, stream::context& in);
  void read(const format::operator_call& call, stream::context& in);
  void read(const format::kernel& kernel, stream::context& in);
  void read(const format::pause& pause, stream::context& in);
  void read(const format::checkpoint& mark, stream::context& in);
  void read(const format::memory_reading& reading, stream::context& in);
  void read(const format::allocation& row, stream::context& in);
  void end_file(stream::context& in);
  void merge(memory& part, const stream::placement& at);
  void fields(auto& visit) { visit(devices); }
  void describe(const question& asked, report::section& into) const;
  void find(const question& asked, finding_list& out) const;

  // Such as "GPU 0", or "GPU 0 of rank 3" among several files.
  static std::string label(const summary& all, const device_memory& device);

  std::vector<device_memory> devices;

 private:
  std::unique_ptr<memory_reader> reader_;  // while a file is read
};

// The failures alone, with which a report begins. JSON has them within `memory`.
struct out_of_memory {
  static constexpr auto name = "out_of_memory";

  static void describe(const question& asked, report::section& into);
};

}  // namespace kernlight::topics
