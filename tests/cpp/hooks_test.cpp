#include <functional>
#include <future>
#include <kernlight/kernlight.hpp>
#include <random>
#include <thread>

#include "fake_cuda.hpp"
#include "recorded.hpp"

namespace kernlight::test {
namespace {

using launch_hooks = in_folder;

struct logging_hook : hook {
  logging_hook(std::string& to, char label, int priority, launches seen = launches::triton)
      : hook(priority, seen), log(to), name(label) {}
  void enter(const launch_metadata& launch) override {
    if (launch.name == std::string{'!', name}) throw std::runtime_error("on purpose");
    log.append({'+', name}).append(launch.name);
  }
  void exit(const launch_metadata& launch) override { log.append({'-', name}).append(launch.name); }
  void deactivate() override { log += {'/', name}; }
  std::string& log;
  char name;
};

struct counting_hook : hook {
  using hook::hook;
  void enter(const launch_metadata& /*launch*/) override { ++entered; }
  void exit(const launch_metadata& launch) override { exited += launch.name == "a name too long for a small string"; }
  void activate() override { wrong_turns += active.exchange(true); }
  void deactivate() override { wrong_turns += !active.exchange(false); }
  std::atomic<int> entered = 0, exited = 0, wrong_turns = 0;
  std::atomic<bool> active = false;
};

struct cuda_hook : hook {
  explicit cuda_hook(std::function<void()> on_enter) : hook(0, launches::cuda), body(std::move(on_enter)) {}
  void enter(const launch_metadata& /*launch*/) override { body(); }
  std::function<void()> body;
};

void expect_whole_session() {
  const session next = start("next");
  fake_launch("k", 1, 0);
  next.finalize();
  const recorded found(next.path());
  EXPECT_TRUE(found.is_complete);
  EXPECT_EQ(found.kernels, (std::map<std::string, format::u64>{{"k", 1}}));
}

TEST_F(launch_hooks, exit_runs_in_reverse_priority_order_also_after_a_failed_launch) {
  std::string log;
  const session run = start("run", std::make_shared<logging_hook>(log, 'a', 0));
  hook_manager::add(std::make_shared<logging_hook>(log, 'b', 5), run.id());
  // NOLINTNEXTLINE(performance-string-view-conversions): the text must not outlive the call
  hook_manager::enter({.name = std::string("1")});
  hook_manager::enter({.name = "2"});
  hook_manager::exit();
  // NOLINTNEXTLINE(performance-string-view-conversions): the text must not outlive the call
  hook_manager::enter({.name = std::string("3")});
  run.finalize();
  EXPECT_EQ(log, "+b1+a1-a1-b1+b2+a2-a2-b2+b3+a3-a3-b3/a/b");
}

TEST_F(launch_hooks, a_hook_that_throws_is_turned_off_and_freed_with_its_session) {
  std::string log;
  auto faulty = std::make_shared<logging_hook>(log, 'a', 1);
  const std::weak_ptr<hook> watched = faulty;
  const session run = start("run", std::move(faulty));
  hook_manager::add(std::make_shared<logging_hook>(log, 'b', 0), run.id());
  for (const char* name : {"!a", "2"}) {
    hook_manager::enter({.name = name});
    hook_manager::exit();
  }
  EXPECT_EQ(log, "/a+b!a-b!a+b2-b2");
  EXPECT_EQ(hook_manager::active_hooks().size(), 1U);
  run.finalize();
  EXPECT_TRUE(watched.expired());
}

TEST_F(launch_hooks, a_cuda_hook_sees_kernels_and_graphs_while_its_session_is_active) {
  std::string log;
  const session run = start("run", std::make_shared<logging_hook>(log, 'c', 0, launches::cuda));
  fake_launch("k", 1, 0);
  fake_copy(1, 1);
  fake_failed_launch("f", 1);
  hook_manager::enter({.name = "triton"});
  hook_manager::exit();
  run.deactivate();
  fake_begin_capture();
  fake_launch("unseen", 1, 0);
  const int graph = fake_end_capture();
  run.activate();
  fake_replay(graph);
  run.finalize();
  EXPECT_EQ(log, "+ck-ck+cf-cf/c+c-c/c");
}

TEST_F(launch_hooks, cupti_is_not_let_go_while_another_thread_is_within_a_callback) {
  using namespace std::chrono_literals;
  for (const auto stay : {50ms, 60'000ms}) {
    const int unsafe_before = fake_unsafe_switches();
    std::promise<void> entered, ended;
    const session run = start("run", std::make_shared<cuda_hook>([&] {
                                entered.set_value();
                                ended.get_future().wait_for(stay);
                              }));
    std::thread other([] { fake_launch("slow", 1, 0); });
    entered.get_future().wait_for(60s);
    run.finalize();
    EXPECT_EQ(fake_unsafe_switches(), unsafe_before);
    ended.set_value();
    other.join();
    expect_whole_session();
  }
}

TEST_F(launch_hooks, a_cuda_hook_may_end_the_last_session) {
  const int unsafe_before = fake_unsafe_switches();
  start("run", std::make_shared<cuda_hook>([] { finalize(); }));
  fake_launch("k", 1, 0);
  expect_whole_session();
  EXPECT_EQ(fake_unsafe_switches(), unsafe_before);
}

TEST_F(launch_hooks, session_start_and_stop_are_hook_points) {
  std::string log;
  const std::string started = session_start().add([&](const session&) { log += "start "; });
  const std::string stopped = session_stop().add(
      [&](const session& ended) { log += recorded(ended.path()).is_complete ? "stop" : "too early"; });
  start("run");
  start("run").finalize();
  session_start().remove(started);
  session_stop().remove(stopped);
  EXPECT_EQ(log, "start stop");
}

TEST_F(launch_hooks, every_enter_gets_one_exit_while_other_threads_change_the_set) {
  std::array<std::shared_ptr<counting_hook>, 4> hooks;
  for (int priority = 0; auto& each : hooks) each = std::make_shared<counting_hook>(priority++ % 2);
  std::atomic<int> changes = 0;
  const auto change_at_random = [&](const std::stop_token& stop, unsigned seed) {
    for (std::mt19937 random(seed); !stop.stop_requested(); ++changes) {
      const std::uint64_t session = 1000 + random() % 3;
      switch (random() % 5) {
        case 0: hook_manager::activate(session); break;
        case 1: hook_manager::deactivate(session); break;
        case 2: hook_manager::remove(session); break;
        default: hook_manager::add(hooks[random() % hooks.size()], session);
      }
    }
  };
  {
    const std::jthread first(change_at_random, 1), second(change_at_random, 2);
    std::array<std::jthread, 4> launchers;
    for (std::jthread& each : launchers) {
      each = std::jthread([&] {
        for (std::uintptr_t i = 1; i < 5000 || changes < 5000; ++i) {
          if (i % 64 == 0) hook_manager::init_handle({.function = 1 + i % 3});
          // NOLINTNEXTLINE(performance-string-view-conversions): the text must not outlive the call
          hook_manager::enter({.name = std::string("a name too long for a small string"), .function = 1 + i % 3});
          if (i % 5 != 0) hook_manager::exit();
        }
      });
    }
  }
  hook_manager::remove();
  for (const auto& each : hooks) {
    EXPECT_GT(each->entered, 0);
    EXPECT_EQ(each->exited, each->entered);
    EXPECT_EQ(each->wrong_turns, 0);
    EXPECT_FALSE(each->active);
  }
}

}  // namespace
}  // namespace kernlight::test
