// A C++ scope, beside two reads of the clock that it uses.
#include <benchmark/benchmark.h>

#include <chrono>
#include <kernlight/kernlight.hpp>

#include "record/clock.hpp"

namespace {

void two_clock_reads(benchmark::State& state) {
  const kernlight::record::tick_converter chooses_the_clock;
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(kernlight::record::now_ticks());
    benchmark::DoNotOptimize(kernlight::record::now_ticks());
  }
}

void two_steady_clock_reads(benchmark::State& state) {
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(std::chrono::steady_clock::now());
    benchmark::DoNotOptimize(std::chrono::steady_clock::now());
  }
}

void scope_without_session(benchmark::State& state) {
  while (state.KeepRunning()) const kernlight::scope scope("step");
}

// Leaves scope_cost.klt, in which the caller checks that nothing was dropped.
void scope(benchmark::State& state) {
  const kernlight::session session = kernlight::start("scope_cost");
  while (state.KeepRunning()) const kernlight::scope scope("step");
  session.deactivate();
}

}  // namespace

int main(int argc, char** argv) {
  const auto add = [](const char* name, void (*function)(benchmark::State&), int iterations, int repetitions) {
    benchmark::RegisterBenchmark(name, function)->Iterations(iterations)->Repetitions(repetitions)->UseRealTime();
  };
  add("two_clock_reads", two_clock_reads, 2'000'000, 25);
  add("two_steady_clock_reads", two_steady_clock_reads, 2'000'000, 25);
  add("scope_without_session", scope_without_session, 2'000'000, 25);
  add("scope", scope, 2'000'000, 25);
  add("scope_in_bursts_of_10000", scope, 10'000, 100);  // too short for the writer thread to matter
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
