#include <gmock/gmock.h>

#include <kernlight/hook_point.hpp>
#include <thread>

namespace kernlight::test {
namespace {

thread_local std::size_t allocations = 0;

struct logging_manager {
  std::string& log;
  char name;
  void exit(const std::exception_ptr& raised) const { log += {raised ? '!' : '-', name}; }
};

auto logging(std::string& log, char name) {
  return [&log, name](int fail_at) {
    if (fail_at == name) throw std::runtime_error("cannot enter");
    log += {'+', name};
    return logging_manager{log, name};
  };
}

TEST(event_hook, the_definition_stays_first_and_the_index_does_not_count_it) {
  std::string log;
  const auto append = [&](char name) { return [&log, name](int) { log += name; }; };
  event_hook<int> point(append('d'));
  point.add(append('a'), {.name = "a"});
  point.add(append('b'), {.index = 0});
  const std::string generated = point.add(append('c'), {.index = -1});
  point(0);
  point.remove(generated);
  point(0);
  EXPECT_EQ(log, "dbcadba");
  EXPECT_THROW(point.add(append('x'), {.name = "a"}), std::invalid_argument);
  EXPECT_THROW(point.remove(generated), std::out_of_range);
}

TEST(event_hook, a_callback_may_remove_itself) {
  event_hook<> point;
  const auto calls = std::make_shared<int>(0);
  point.add(
      [&point, calls] {
        point.remove("once");
        ++*calls;
      },
      {.name = "once"});
  point();
  point();
  EXPECT_EQ(*calls, 1);
}

TEST(event_hook, callbacks_may_change_while_threads_call) {
  event_hook<int> point;
  std::atomic<int> sum = 0;
  point.add([&](int n) { sum += n; });
  {
    const std::jthread churn([&](const std::stop_token& stop) {
      while (!stop.stop_requested())
        point.remove(point.add([held = std::make_shared<int>(0)](int) { EXPECT_EQ(*held, 0); }));
    });
    std::array<std::jthread, 3> callers;
    for (std::jthread& each : callers) {
      each = std::jthread([&] {
        for (int i = 0; i < 20'000; ++i) point(1);
      });
    }
  }
  EXPECT_EQ(sum, 60'000);
}

TEST(context_hook, exits_run_in_reverse_and_see_the_exception) {
  std::string log;
  context_hook<int> point(logging(log, 'a'));
  point.add(logging(log, 'b'));
  point(0, [&] { point(0, [&] { log += "body"; }); });
  EXPECT_EQ(std::exchange(log, {}), "+a+b+a+bbody-b-a-b-a");
  EXPECT_THROW(point(0, [] { throw std::logic_error("body"); }), std::logic_error);
  EXPECT_EQ(std::exchange(log, {}), "+a+b!b!a");
  EXPECT_THROW(point('b', [&] { log += "body"; }), std::runtime_error);
  EXPECT_EQ(log, "+a!a");
}

TEST(hook_point, a_call_allocates_nothing) {
  int calls = 0;
  event_hook<int> event([&](int) { ++calls; });
  context_hook<int> context([&](int) { return ++calls; });
  const std::size_t before = allocations;
  event(1);
  context(1, [&] { ++calls; });
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(calls, 3);
}

}  // namespace
}  // namespace kernlight::test

void* operator new(std::size_t size) {
  ++kernlight::test::allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
