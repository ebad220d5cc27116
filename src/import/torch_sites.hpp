// Nests the spans of a torch.profiler trace into sites, and writes them as operators and waits.
#pragma once

#include "import/foreign_trace.hpp"

namespace kernlight::importers {

class torch_sites {
 public:
  using u32 = foreign_trace::u32;
  using time = foreign_trace::time;

  // `shift` is added to each time.
  torch_sites(const foreign_trace& from, builder& out, u64 shift);

  // Spans and calls must come in the order of their starts.
  void add(const foreign_trace::span& span, u64 thread_id);
  void place(foreign_trace::call& call);
  void finish();

 private:
  // What the spans within one take from it.
  struct surroundings {
    u32 site = 0, inputs = 0;
    u32 module = 0;                  // in `module_paths_`
    u32 line = foreign_trace::none;  // the kind of the user's frame, until a step is made below it
  };
  struct open_span {
    time start, end;
    u32 kind, inputs;
    surroundings within;
  };
  struct thread {
    u64 id = 0;
    std::vector<open_span> open;  // the last ends first
    std::array<time, 4> waits_until{INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN};
    bool has_forward = false;
  };
  struct known_step {
    u32 site, module;
  };
  struct forward_operator {
    u32 sequence, site;
  };

  open_span* innermost(thread& its, time start, time end);
  void close_last(thread& its);
  known_step step_below(u32 parent, u32 kind, u32 module);
  u32 site_of(const surroundings& place);
  void note_forward(u32 thread_number, u32 sequence, u32 site);
  std::optional<u32> forward_site(u64 forward_thread, u32 sequence);
  [[nodiscard]] bool is_waiting(const foreign_trace::span& span) const;

  const foreign_trace& from_;
  builder& out_;
  u64 shift_;
  std::vector<thread> threads_;
  std::unordered_map<u64, known_step> steps_;
  std::vector<std::string> module_paths_{"", ""};  // outside any module, and in an outermost one
  std::unordered_map<u64, forward_operator> forwards_;
  std::vector<std::pair<u32, u64>> forward_threads_;  // each with PyTorch's number for it, or 0
  std::vector<u32> pageable_copies_, device_copies_;  // their correlations, sorted
  u32 sites_ = 0;
  bool is_full_ = false;
};

}  // namespace kernlight::importers
