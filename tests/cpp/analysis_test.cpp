#include <random>

#include "export/nesting.hpp"
#include "import/sort_runs.hpp"
#include "recordings.hpp"
#include "stream/stream_time.hpp"
#include "text/escape.hpp"
#include "text/figures.hpp"
#include "topics/rates/rates.hpp"

namespace kernlight::test {
namespace {

using format::u64;
using summary = in_folder;

TEST(distribution, percentiles_are_exact_for_few_values_and_close_for_many) {
  std::mt19937_64 random(1);
  for (const std::size_t count : {1, 2, 2048, 2049, 100'000}) {
    stats::distribution times;
    std::vector<u64> values(count);
    for (u64& value : values) times.add(value = random() >> (24 + random() % 40));
    std::sort(values.begin(), values.end());
    EXPECT_EQ(times.min(), values.front());
    EXPECT_EQ(times.max(), values.back());
    for (const unsigned percent : {1, 50, 99, 100}) {
      const auto exact = static_cast<double>(values[(count * percent + 99) / 100 - 1]);
      EXPECT_NEAR(static_cast<double>(times.percentile(percent).value_or(0)), exact, count <= 2048 ? 0 : exact * 0.004);
    }
  }
}

TEST(sort_runs, equals_a_stable_sort_for_runs_of_any_length) {
  std::mt19937 random(1);
  const auto is_before = [](const auto& a, const auto& b) { return a.first < b.first; };
  for (const u64 count : {0, 1, 256, 257, 5000}) {
    for (const u64 longest_run : {1, 300, 2000}) {
      std::vector<std::pair<u64, u64>> ours;
      while (ours.size() < count) {
        for (u64 key = random() % 500, left = 1 + random() % longest_run; left > 0 && ours.size() < count; --left)
          ours.emplace_back(key += random() % 2, ours.size());
      }
      auto theirs = ours;
      importers::sort_runs(ours, is_before);
      std::stable_sort(theirs.begin(), theirs.end(), is_before);
      EXPECT_EQ(ours, theirs) << count << " in runs of up to " << longest_run;
    }
  }
}

TEST(nesting, refuses_what_crosses_starts_alike_or_comes_late) {
  exporters::nesting track;
  EXPECT_TRUE(track.takes(10, 20));
  EXPECT_TRUE(track.takes(20, 30));
  EXPECT_FALSE(track.takes(15, 40));
  EXPECT_FALSE(track.takes(20, 40));
  EXPECT_TRUE(track.takes(5, 40));
  EXPECT_FALSE(track.takes(35, 50));
  EXPECT_FALSE(track.takes(1, 5));
  for (u64 time = 100; time < 200'000; time += 2) ASSERT_TRUE(track.takes(time, time + 1));
  EXPECT_FALSE(track.takes(30, 200'000));
}

TEST(busy_time, equals_a_count_of_covered_ticks_when_disorder_fits_the_window) {
  std::mt19937 random(1);
  stats::busy_time busy(128);
  std::vector<bool> covered(110'000);
  for (u64 time = 0; time < 100'000; time += 10) {
    const u64 start = time + random() % 200, end = start + random() % 15;
    busy.add(start, end);
    for (u64 tick = start; tick < end; ++tick) covered[tick] = true;
  }
  EXPECT_EQ(busy.finish(), static_cast<u64>(std::count(covered.begin(), covered.end(), true)));
  EXPECT_TRUE(busy.exact());
}

TEST(busy_time, a_kernel_that_outlasts_the_window_makes_it_an_estimate) {
  stats::busy_time busy(16);
  for (u64 time = 0; time < 1000; time += 10) busy.add(time, time + 5);
  busy.add(0, 1000);
  EXPECT_NEAR(static_cast<double>(busy.finish()), 1000, 1);
  EXPECT_FALSE(busy.exact());
}

TEST(claimed_time, hands_out_each_tick_once_in_any_order) {
  std::mt19937 random(1);
  stream::claimed_time taken;
  std::vector<bool> covered(110'000);
  for (u64 time = 0; time < 100'000; time += 10) {
    const u64 start = time + random() % 300, duration = random() % (time % 1000 == 0 ? 200 : 8);
    u64 free = 0;
    for (u64 tick = start; tick < start + duration; ++tick) free += covered[tick] ? 0 : 1, covered[tick] = true;
    ASSERT_TRUE(duration == 0 || taken.is_known_free(start, duration) == (free == duration));
    ASSERT_EQ(taken.claim(start, duration), free);
  }
}

TEST(claimed_time, what_it_has_forgotten_is_not_known_to_be_free) {
  stream::claimed_time taken;
  for (u64 time = 0; time < 100'000; time += 10) taken.claim(time, 5);
  for (u64 time = 1; time < 100'000; time += 10) {
    ASSERT_FALSE(taken.is_known_free(time, 6)) << time;
    if (time < 50'000) taken.claim(time + 5, 1);
  }
  EXPECT_TRUE(taken.is_known_free(100'000, 5));
}

TEST_F(summary, only_work_of_one_stream_shares_its_time) {
  format::kernel elsewhere = kernel_at(100, 7);
  elsewhere.stream = 1;
  const auto found = summarize_bytes(file_of(kernel_at(100, 50), kernel_at(110, 90), kernel_at(120, 130), elsewhere));
  EXPECT_EQ(scope_at(found, {}).gpu_ns, 157U);
  EXPECT_EQ(found.of<topics::kernels>().rows[0].durations.max(), 50U);
}

TEST_F(summary, peak_flops_follow_the_model_and_an_unknown_peak_is_left_out) {
  const auto share = [](std::string_view name, const format::metric_map& metrics) {
    const format::device device{.name = name, .major = 9, .multiprocessors = 78, .clock_khz = 1'980'000};
    const auto found = topics::rates_of(summarize_bytes(file_of(device, kernel_at(1, 1))), metrics, 1'000'000'000);
    return found.value_or(topics::rate_row()).share_of_peak_flops.value_or(-1);
  };
  EXPECT_NEAR(share("NVIDIA H20-3e", {{"flops", 148e12}}), 1, 0.01);
  EXPECT_NEAR(share("NVIDIA H200 NVL", {{"flops", 148e12}}), 1 / 4.27, 0.01);
  EXPECT_EQ(share("NVIDIA H2", {{"flops", 148e12}}), -1);
  EXPECT_EQ(share("NVIDIA H20", {{"flops", 1e12}, {"flops64", 1e12}}), -1);
}

TEST_F(summary, overlap_counts_once_and_a_pause_is_not_idle) {
  const auto found = summarize_bytes(file_of(kernel_at(100, 50), kernel_at(120, 50), kernel_at(1000, 10),
                                             format::pause{0, 90}, format::pause{160, 740}, format::pause{2000, 500}));
  const topics::device_usage usage = found.of<topics::devices>().usage(0, 0);
  EXPECT_EQ(usage.busy_ns, 80U);
  EXPECT_EQ(usage.idle_ns, 100U);
}

TEST_F(summary, work_whose_names_were_lost_is_still_counted) {
  format::kernel kernel = kernel_at(1, 7, 42);
  kernel.path = 43;
  const auto found = summarize_bytes(file_of(kernel));
  EXPECT_EQ(found.of<topics::kernels>().rows.at(0).name, "(unknown)");
  EXPECT_EQ(scope_at(found, {"(unknown)"}).gpu_ns, 7U);
}

TEST(metrics, an_integer_sum_that_overflows_becomes_real) {
  format::metric_map metrics;
  for (int i = 0; i < 2; ++i) format::add_metric(metrics, "n", std::int64_t{1} << 62);
  EXPECT_EQ(metrics.at("n"), format::metric_value(0x1p63));
}

TEST(text, bytes_that_are_not_utf8_are_spelled_out) {
  const std::string_view odd = "\xc3\xbc\xff\xc0\x80\xed\xa0\x80\xe2\x82";
  EXPECT_EQ(text::for_terminal(odd), R"(ü\xff\xc0\x80\xed\xa0\x80\xe2\x82)");
  std::string json;
  text::append_json(json, "\xff\"\n");
  EXPECT_EQ(json, R"("\\xff\"\u000a")");
}

TEST(text, a_long_name_is_cut_between_characters) { EXPECT_EQ(text::for_terminal("äöüäöüäöüäöüß", 11), "äöüäöü...üß"); }

TEST(text, figures_have_three_digits) {
  EXPECT_EQ(text::duration(999), "999 ns");
  EXPECT_EQ(text::duration(999'600), "1.00 ms");
  EXPECT_EQ(text::duration(7'200'000'000'000), "7200 s");
  EXPECT_EQ(text::count(1'234'567), "1,234,567");
}

}  // namespace
}  // namespace kernlight::test
