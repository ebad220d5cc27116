// The events of another tool's timeline. They come in any order, so they are kept, a few words each, and joined at the
// end.
#pragma once

#include <deque>
#include <optional>

#include "import/builder.hpp"
#include "import/torch_events.hpp"

namespace kernlight::importers {

struct trace_events {
  using u32 = std::uint32_t;
  using time = std::int64_t;
  static constexpr u32 none = ~u32{0};

  struct span {
    time start, duration;
    u32 kind;
    u32 number;  // the low bits of an operator's sequence number, or of a copy's correlation
  };
  // A call of the driver or runtime.
  struct call {
    time start;
    u64 correlation;
    u32 thread : 31, launches : 1 = 0;
    u32 path = 0, site = 0, inputs = 0;
  };
  struct work {
    time start, duration;
    u64 correlation;
    u32 shape, path;  // the path is given by some tools

    // Correlations alone repeat among processes, and within a graph.
    [[nodiscard]] u64 key() const { return correlation * 0x9e3779b97f4a7c15 + static_cast<u64>(start); }
  };
  struct allocation {
    time start;
    u64 address, bytes, allocated, reserved;
    u32 thread;
    std::uint16_t device;
    format::memory_action action;
    format::allocator from = format::allocator::tensor;
  };

  // Calls `visit` with a pointer to each of the members below.
  static void for_each_list(auto&& visit) {
    for (const auto list : {&trace_events::spans, &trace_events::floating, &trace_events::steps}) visit(list);
    visit(&trace_events::calls), visit(&trace_events::works), visit(&trace_events::allocations);
  }

  std::deque<span> spans, floating;
  std::deque<span> steps;  // that the program has marked
  std::deque<call> calls;
  std::deque<work> works;
  std::deque<allocation> allocations;
};

struct foreign_trace : trace_events {
  // What many spans have in common.
  struct kind {
    std::string name;
    torch_meaning meaning;
    u64 forward_thread = 0;
    u32 thread = 0, inputs = 0;
    u32 step = 0;  // the same for all kinds of one category and name
    bool is_scope = false, is_mark = false;
  };
  // What many pieces of work have in common. Its times are not used.
  struct shape {
    std::optional<format::kernel> kernel;
    format::transfer transfer;
    std::optional<format::collective_call> collective;  // that the kernel runs
    u32 lane = 0;                                       // the process of its event, which may stand for a GPU
    u32 follows = none;                                 // the process of the host's latest event in the file
  };
  struct thread {
    u32 process;
    std::string id, name;
  };
  struct process {
    std::string id, name;
    std::optional<u64> device;  // if it stands for one
    u64 rank_plus_one = 0, ranks = 0;
  };
  struct device {
    format::device properties;
    std::string name;
    u32 process = none;  // unless all have it under that number
  };
  struct stretch {
    time start, end;
  };

  std::vector<shape> shapes;
  std::vector<kind> kinds;
  std::vector<thread> threads;
  std::vector<process> processes;
  std::vector<device> devices;
  // By a work's key: the number of its shape's collective, or else the collectives that the host asked it to run.
  std::unordered_map<u64, u64> sequences;
  std::multimap<u64, format::collective_call> asked;
  std::optional<stretch> window;  // in which the tool says that it recorded
  format::process common;         // to its processes
  std::string host, writer = "a Chrome trace";
  bool ranges_may_cross = false;     // on one thread
  bool has_mixed_processes = false;  // their events do not come one process after another
};

// Takes out the events that lie far from the run, or end far after it. Returns how many.
u64 drop_impossible_times(foreign_trace& trace);

// A recording for each process that has launches or operators. The events of the others go with the first.
void write_processes(foreign_trace& trace, builder& out);

// Nests the spans of each thread into scopes and sites, and puts each piece of work under those of its call.
void write_process(foreign_trace& trace, foreign_trace::u32 process, bool is_alone, builder& out);

}  // namespace kernlight::importers
