#include <gtest/gtest.h>

#include <thread>

#include "record/event_queue.hpp"
#include "record/losses.hpp"
#include "record/names.hpp"
#include "record/periodic_thread.hpp"

namespace kernlight::record {
namespace {

u64 take_overflow_count() { return loss_counts[static_cast<std::size_t>(loss::overflow)].exchange(0); }

TEST(event_queue, every_event_arrives_in_order_or_is_counted) {
  constexpr u64 threads = 4, events = 200'000;
  block_pool pool(8, [] {});
  std::deque<event_queue> queues;
  std::vector<std::jthread> producers;
  producers.reserve(threads);
  std::atomic<u64> running = threads;
  for (u64 i = 0; i < threads; ++i) {
    producers.emplace_back([&queue = queues.emplace_back(pool), &running] {
      for (u64 n = 1; n <= events; ++n) queue.push(n, ~n);
      --running;
    });
  }
  u64 received = 0, wrong = 0;
  std::array<u64, threads> last{};
  for (bool more = true; more;) {
    more = running > 0;
    for (u64 i = 0; i < threads; ++i) {
      queues[i].drain([&](std::span<const u64> words) {
        for (std::size_t at = 0; at < words.size(); at += 2, ++received) {
          if (words[at] <= std::exchange(last[i], words[at]) || words[at + 1] != ~words[at]) ++wrong;
        }
      });
    }
  }
  EXPECT_EQ(wrong, 0U);
  EXPECT_EQ(received + take_overflow_count(), threads * events);
}

TEST(event_queue, a_full_pool_still_has_room_to_close_scopes) {
  block_pool pool(1, [] {});
  event_queue queue(pool);
  while (queue.push(u64{1}, u64{2})) {
  }
  EXPECT_TRUE(queue.push<true>(u64{1}, u64{2}, u64{3}));
  EXPECT_FALSE(queue.push(u64{1}));
  EXPECT_EQ(take_overflow_count(), 2U);
}

TEST(event_queue, an_idle_thread_gives_its_block_back_and_may_go_on) {
  block_pool pool(4, [] {});
  event_queue idle(pool), other(pool);
  std::vector<const u64*> places;
  const auto drain = [&](event_queue& queue) { queue.drain([&](auto words) { places.push_back(words.data()); }); };
  idle.push(u64{1});
  for (u64 second = 1; second <= 3; ++second) drain(idle), idle.release_if_idle(second * 1'000'000'000);
  other.push(u64{2}), idle.push(u64{3});
  drain(other), drain(idle);
  ASSERT_EQ(places.size(), 3U);
  EXPECT_EQ(places[1], places[0]);
  EXPECT_EQ(std::pair(*places[1], *places[2]), std::pair(u64{2}, u64{3}));
}

TEST(periodic_thread, may_be_started_under_a_lock_that_its_work_takes_while_another_thread_stops_it) {
  sync::mutex outer(sync::level::sampling);
  std::atomic<int> arrivals = 0;
  periodic_thread thread("test", std::chrono::milliseconds(1), [&] {
    ++arrivals;
    const sync::guard lock(outer);
  });
  sync::guard lock(outer);
  thread.start();
  while (arrivals == 0) std::this_thread::yield();
  const std::jthread stopper([&] { thread.stop(); });
  while (thread.running()) std::this_thread::yield();
  thread.start();
  lock.unlock();
  EXPECT_TRUE(thread.running());
}

TEST(mutex, one_that_is_locked_out_of_order_stops_a_checked_build) {
  if (!sync::checks_order) GTEST_SKIP();
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  sync::mutex outer(sync::level::tracer), inner(sync::level::collecting);
  const sync::guard lock(inner);
  EXPECT_DEATH(const sync::guard wrong(outer), "was locked under");
}

TEST(name_table, another_text_at_the_same_address_gets_its_own_id) {
  const auto table = std::make_unique<name_table>();
  std::array<char, 16> place{};
  for (const std::string_view text : {"kernel", "kernel", "kernel_2", "kern", "kernel", ""}) {
    place[text.copy(place.data(), place.size())] = '\0';
    const u32 id = table->intern_resident(place.data());
    EXPECT_EQ(id, table->intern(text));
    EXPECT_EQ((*table)[id].text, text);
  }
}

TEST(name_table, threads_that_race_get_the_same_ids) {
  const auto table = std::make_unique<name_table>();
  std::array<std::vector<u32>, 4> ids;
  {
    std::vector<std::jthread> threads;
    threads.reserve(ids.size());
    for (auto& mine : ids) {
      threads.emplace_back([&] {
        for (int i = 0; i < 5000; ++i) mine.push_back(table->intern(std::to_string(i)));
      });
    }
  }
  for (const auto& each : ids) EXPECT_EQ(each, ids[0]);
  EXPECT_EQ((*table)[ids[0][4321]].text, "4321");
}

}  // namespace
}  // namespace kernlight::record
