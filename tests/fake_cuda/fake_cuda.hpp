// A stand-in for the driver and CUPTI in one library, which hands out CUPTI's real structs. It tests kernlight's own
// logic where there is no GPU, and proves nothing about a real one. These functions play the program and the GPU.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

// Each starts CUDA if need be. Work runs for exactly `ns` on a timeline of its stream.
void fake_launch(const char* name, std::uint64_t ns, std::uint32_t stream);
void fake_copy(std::uint64_t bytes, std::uint64_t ns);
void fake_memset(std::uint64_t bytes, std::uint64_t ns);
// Each CTA has one warp, which spends `cycles` in the table's first site, `rounds` times.
void fake_probed_launch(const char* name, const char* table, std::size_t table_bytes, std::uint32_t ctas,
                        std::uint32_t rounds, std::uint64_t cycles);
std::size_t fake_allocated_bytes();
// Addresses alone, of a GPU with 10 GB. The first returns 0 if there is no room, and the last is another process's
// doing.
std::uint64_t fake_malloc(std::uint64_t bytes);
void fake_free(std::uint64_t address);
void fake_occupy(std::uint64_t bytes);
void fake_failed_launch(const char* name, int result);

void fake_begin_capture();
int fake_end_capture();  // also instantiates the graph, and returns its number
void fake_replay(int graph);
// Of an empty graph, or a memset of nothing. The second counts those during which records were turned off or forced
// out.
void fake_slow_launch(int of_graph);
int fake_launches_cut();
void fake_wait(unsigned microseconds);
int fake_unsafe_switches();
// Starts CUDA slowly. True if CUPTI comes meanwhile, which crashes the real one.
bool fake_is_attached_while_making_context(unsigned microseconds);
// Ends the capture, and updates that graph with it.
void fake_update(int graph);

// From now on no work finishes, and waiting for it never returns.
void fake_hang();
void fake_resume();  // later work finishes again
void fake_drop_records(std::size_t count);
void fake_refuse_sampling(int result);
// With 0, the hardware's buffer overflows.
void fake_lose_samples(std::size_t count);
// For the metrics that begin so: an amount in a nanosecond, or a percentage.
void fake_set_rate(const char* kernel, const char* metric, double rate);
// The chip has no metric with `lacking` in its name.
void fake_refuse_counters(int result, const char* lacking);
void fake_overflow_counters();
void fake_foreign_kernel(std::uint64_t ns);
// Until this, NVML has no readings. The last counts unless it is 0.
void fake_set_clock(unsigned mhz, unsigned reasons, unsigned mhz_while_counting);
// CUPTI finalizes itself, as after a fatal error.
void fake_cupti_fails();
void fake_other_subscriber();
void fake_other_profiler_takes_buffers();

bool fake_cupti_is_attached();
bool fake_capture_was_broken();
int fake_finalizations();
int fake_profiler_calls();  // of these two
int cuProfilerStart();
int cuProfilerStop();
}
#pragma GCC visibility pop
