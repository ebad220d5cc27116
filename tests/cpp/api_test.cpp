// The public API, on the fake GPU.
#include <nvtx3/nvToolsExt.h>

#include <kernlight/kernlight.hpp>
#include <thread>

#include "fake_cuda.hpp"
#include "recorded.hpp"

namespace kernlight::test {
namespace {

using api = in_folder;

TEST_F(api, scopes_states_and_metrics_reach_the_file) {
  const session run = start("run");
  {
    const scope outer("outer", {{"items", 3}, {"flops", 2e9}, {"mode", "fast"}});
    const state phase("warm-up");
    const cpu_timed_scope timed("timed");
    enter_scope("by hand");
    fake_launch("k", 5, 0);
    EXPECT_THROW(exit_scope("another"), std::invalid_argument);
    exit_scope("by hand", {{"n", 1}});
  }
  run.finalize();
  const recorded found(run.path());
  EXPECT_TRUE(found.is_complete);
  EXPECT_EQ(found.scopes.at("outer").metrics,
            (format::metric_map{{"items", std::int64_t{3}}, {"flops", 2e9}, {"mode", "fast"}}));
  EXPECT_TRUE(found.scopes.at("outer/timed").metrics.contains("cpu_time (ns)"));
  EXPECT_EQ(found.scopes.at("outer/timed/by hand/warm-up").gpu_ns, 5U);
  EXPECT_THROW(run.activate(), std::invalid_argument);
  EXPECT_THROW(start("missing/run"), file_error);
}

TEST_F(api, sampled_sessions_end_while_a_thread_launches) {
  const session always = start("always");
  const std::jthread launcher([](const std::stop_token& stop) {
    while (!stop.stop_requested()) fake_launch("k", 1, 7), std::this_thread::sleep_for(std::chrono::microseconds(50));
  });
  for (int turn = 0; turn < 10; ++turn) {
    const session sampled = start("sampled", mode(turn % 2 == 0 ? "pcsampling" : "counters"));
    fake_launch("own", 1, 8);
    sampled.finalize();
    EXPECT_EQ(recorded(sampled.path()).kernels.at("own"), 1U);
  }
  always.finalize();
}

TEST_F(api, a_reused_buffer_gives_each_scope_its_own_name) {
  const session run = start("run");
  std::size_t expected = 0;
  for (std::string name; name.size() < 20; expected += name.size()) {
    name += 'a';
    for (char& letter : name) {
      letter = 'b';
      const scope named(name);
      letter = 'a';
    }
  }
  run.finalize();
  EXPECT_EQ(recorded(run.path()).scopes.size(), expected);
}

TEST_F(api, nvtx_ranges_are_scopes_and_may_end_on_another_thread) {
  const session run = start("run");
  nvtxRangePushA("pushed, seq = 4, op_id = 9");
  const nvtxRangeId_t range = nvtxRangeStartW(L"größe");
  fake_launch("k", 1, 0);
  std::jthread([&] { nvtxRangeEnd(range); }).join();

  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t attributes{};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxDomainRangePushEx(domain, &attributes);
  fake_launch("k", 2, 0);
  nvtxDomainRangePop(domain);
  nvtxRangePop();
  nvtxRangePop();
  run.finalize();

  const recorded found(run.path());
  EXPECT_EQ(found.scopes.at("pushed/größe").gpu_ns, 1U);
  EXPECT_EQ(found.scopes.at("pushed/größe").unfinished, 0U);
  EXPECT_EQ(found.scopes.at("pushed/registered").gpu_ns, 2U);
}

TEST_F(api, one_session_loses_nothing_while_threads_and_other_sessions_come_and_go) {
  constexpr std::uint64_t waves = 10, threads = 8, steps = 500;
  const session steady = start("steady");
  {
    const std::jthread churn([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const session brief = start("brief");
        brief.deactivate();
        brief.activate();
        brief.finalize();
      }
    });
    for (std::uint64_t wave = 0; wave < waves; ++wave) {
      std::array<std::jthread, threads> workers;
      for (std::jthread& worker : workers) {
        worker = std::jthread([] {
          enter_scope("left open");
          for (std::uint64_t step = 0; step < steps; ++step) {
            const scope each("step", {{"n", 1}});
            fake_launch("k", 1, 0);
          }
        });
      }
    }
  }
  steady.finalize();
  const recorded found(steady.path());
  const recorded::scope_sums& step = found.scopes.at("left open/step");
  EXPECT_TRUE(found.is_complete);
  EXPECT_EQ(step.count, waves * threads * steps);
  EXPECT_EQ(step.kernels, step.count);
  EXPECT_EQ(step.metrics.at("n"), format::metric_value(static_cast<std::int64_t>(step.count)));
}

TEST_F(api, the_last_session_may_end_while_threads_still_launch) {
  const std::jthread worker([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const scope each("step");
      fake_launch("k", 1, 0);
    }
  });
  for (int round = 0; round < 30; ++round) {
    const session run = start("run");
    fake_launch("mine", 3, 1);
    run.finalize();
    const recorded found(run.path());
    ASSERT_EQ(found.kernels.at("mine"), 1U);
  }
}

TEST_F(api, start_with_takes_every_option_of_run) {
  EXPECT_THROW(start_with("run", {{"arguments", "no"}}), std::invalid_argument);
  EXPECT_THROW(start_with("run", {{"size", "1M"}}), std::invalid_argument);
  const session run = start_with("run", {{"arguments", "false"}, {"mode", "auto"}, {"max_size", "1M"}});
  run.finalize();
  const recorded found(run.path());
  EXPECT_TRUE((found.flags & format::process::without_arguments) != 0 && found.modes.starts_with("auto"));
}

TEST_F(api, a_mode_is_parsed_and_reaches_the_recording) {
  EXPECT_THROW(mode("auto:size=1"), std::invalid_argument);
  const session run = start("run", mode("pcsampling"));
  fake_launch("k", 1, 0);
  run.finalize();
  const recorded found(run.path());
  EXPECT_EQ(found.modes, "pcsampling:interval=1000");
  EXPECT_EQ(found.samples, 10);
}

}  // namespace
}  // namespace kernlight::test
