// C++ hook points, beside one load and one branch.
#include <benchmark/benchmark.h>

#include <kernlight/hook_point.hpp>

namespace {

void load_and_branch(benchmark::State& state) {
  std::atomic<void (*)()> callback = nullptr;
  benchmark::DoNotOptimize(&callback);
  while (state.KeepRunning()) {
    if (const auto present = callback.load(std::memory_order_relaxed)) present();
  }
}

void event_hook(benchmark::State& state, int callbacks) {
  kernlight::event_hook<int> point;
  for (int i = 0; i < callbacks; ++i) point.add([](int value) { benchmark::DoNotOptimize(value); });
  while (state.KeepRunning()) point(1);
}

void context_hook(benchmark::State& state, int callbacks) {
  kernlight::context_hook<int> point;
  for (int i = 0; i < callbacks; ++i) point.add([](int value) { return value; });
  while (state.KeepRunning()) point(1, [] {});
}

}  // namespace

int main(int argc, char** argv) {
  for (auto* each : {benchmark::RegisterBenchmark("load_and_branch", load_and_branch),
                     benchmark::RegisterBenchmark("event_hook,_no_callback", event_hook, 0),
                     benchmark::RegisterBenchmark("event_hook,_three", event_hook, 3),
                     benchmark::RegisterBenchmark("context_hook,_no_callback", context_hook, 0),
                     benchmark::RegisterBenchmark("context_hook,_three", context_hook, 3)}) {
    each->Iterations(2'000'000)->Repetitions(15);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
