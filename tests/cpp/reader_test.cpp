#include "format/reader.hpp"

#include <gmock/gmock.h>
#include <zstd.h>

#include <numeric>
#include <random>

#include "export/exporters.hpp"
#include "format/framing.hpp"
#include "recordings.hpp"
#include "topics/signatures/signature_table.hpp"

namespace kernlight::test {
namespace {

using format::u64;
using ::testing::Contains;
using ::testing::HasSubstr;
using reader = in_folder;

// Chunk i holds one kernel that takes 2^i ns, so a total says which chunks were read.
std::vector<std::string> four_chunks() {
  format::writer writer;
  std::vector<std::string> chunks;
  for (u64 i = 0; i < 4; ++i) {
    writer.add(kernel_at(100 * i, u64{1} << i));
    writer.add(format::checkpoint{i, i == 3 ? format::checkpoint::last : 0});
    chunks.emplace_back(writer.seal());
  }
  return chunks;
}

u64 chunks_read(const topics::summary& summary) { return scope_at(summary, {}).gpu_ns; }

// A file whose checksums are right, whatever the tables hold.
std::string file_with_tables(std::string_view raw, std::optional<std::uint32_t> claimed_bytes = {}) {
  std::string stored(ZSTD_compressBound(raw.size()), '\0');
  stored.resize(ZSTD_compress(stored.data(), stored.size(), raw.data(), raw.size(), 1));
  const format::file_header first;
  format::chunk_header header;
  header.stored_bytes = static_cast<std::uint32_t>(stored.size());
  header.stored_checksum = format::hash(stored);
  header.raw_bytes = claimed_bytes.value_or(raw.size());
  header.header_checksum = header.expected_header_checksum();
  return std::string(reinterpret_cast<const char*>(&first), sizeof first)
      .append(reinterpret_cast<const char*>(&header), sizeof header)
      .append(stored);
}

std::string tables_of(std::string_view file) {
  std::string raw(1U << 16, '\0');
  file.remove_prefix(sizeof(format::file_header) + sizeof(format::chunk_header));
  raw.resize(ZSTD_decompress(raw.data(), raw.size(), file.data(), file.size()));
  return raw;
}

TEST_F(reader, extreme_values_come_back_unchanged) {
  const std::vector<u64> values = {0, 127, 128, ~u64{0}, 1, u64{1} << 63, 5};
  format::writer writer;
  for (const u64 value : values) writer.add(format::pause{value, value});
  std::vector<u64> starts, durations;
  format::reader(save(writer.seal())).read([&](const format::pause& pause) {
    starts.push_back(pause.start);
    durations.push_back(pause.duration);
  });
  EXPECT_EQ(starts, values);
  EXPECT_EQ(durations, values);
}

TEST_F(reader, numbers_of_each_length_come_back_from_any_row) {
  for (unsigned bits = 7; bits < 64; bits += 7) {
    for (const u64 odd : {(u64{1} << bits) - 1, u64{1} << bits}) {
      for (const std::size_t odd_row : {0, 63, 64, 128, 129}) {
        std::vector<u64> written(130), read;
        std::iota(written.begin(), written.begin() + 128, 0);
        written[odd_row] = odd;
        format::writer writer;
        for (const u64 value : written) writer.add(format::pause{0, value});
        format::reader(save(writer.seal())).read([&](const format::pause& pause) { read.push_back(pause.duration); });
        EXPECT_EQ(read, written) << odd << " in row " << odd_row;
      }
    }
  }
}

TEST_F(reader, long_columns_that_repeat_come_back_unchanged) {
  using pauses = std::vector<std::pair<u64, u64>>;
  for (const u64 value : {0, 1, 300}) {
    for (const u64 odd_row : {0, 63, 64, 199, 200}) {
      pauses written, read;
      for (u64 row = 0; row < 200; ++row) written.emplace_back(value * (row + 1), value + (row == odd_row ? 1 : 0));
      format::writer writer;
      for (const auto& [start, duration] : written) writer.add(format::pause{start, duration});
      format::reader(save(writer.seal())).read([&](const format::pause& pause) {
        read.emplace_back(pause.start, pause.duration);
      });
      EXPECT_EQ(read, written) << value << " but for row " << odd_row;
    }
  }
}

TEST_F(reader, the_rows_before_a_column_runs_out_are_kept) {
  format::byte_buffer table, tables;
  table.put_varint(100);
  table.put_sized(std::string(100, '\2'));
  table.put_sized(std::string(70, '\5'));
  tables.put_varint(format::pause::kind);
  tables.put_sized(table.view());
  std::vector<u64> ends;
  format::reader file(save(file_with_tables(tables.view())));
  file.read([&](const format::pause& pause) { ends.push_back(pause.start + pause.duration); });
  ASSERT_EQ(ends.size(), 70U);
  EXPECT_EQ(ends.back(), 75U);
  EXPECT_THAT(file.faults(), Contains(HasSubstr("a number runs past its end")));
}

TEST_F(reader, truncated_file_keeps_every_whole_chunk) {
  std::string file;
  u64 whole = 0;
  for (const std::string& chunk : four_chunks()) {
    for (const char byte : chunk) {
      if (!file.empty()) {
        const auto summary = summarize_bytes(file);
        ASSERT_EQ(chunks_read(summary), whole) << file.size();
        ASSERT_FALSE(summary.complete()) << file.size();
      }
      file += byte;
    }
    whole = 2 * whole + 1;
  }
  EXPECT_TRUE(summarize_bytes(file).complete());
}

TEST_F(reader, a_flipped_bit_costs_only_its_chunk) {
  const auto chunks = four_chunks();
  const std::string file = chunks[0] + chunks[1] + chunks[2] + chunks[3];
  std::size_t at = sizeof(format::file_header), end = 0;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    for (end += chunks[i].size(); at < end; ++at) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
      const auto summary = summarize_bytes(damaged);
      ASSERT_EQ(chunks_read(summary), 15U - (1U << i)) << at;
      ASSERT_FALSE(summary.complete()) << at;
    }
  }
}

TEST_F(reader, a_missing_repeated_or_foreign_part_makes_the_file_incomplete) {
  const auto c = four_chunks();
  const std::vector<std::pair<std::string, u64>> cases = {
      {c[0] + c[2] + c[3], 13},
      {c[0].substr(0, sizeof(format::file_header)) + c[1] + c[2] + c[3], 14},
      {c[0] + c[1] + c[1] + c[2] + c[3], 15},
      {c[0] + c[1] + std::string(200'000, 'K') + c[2] + c[3], 15},
      {c[0] + c[1] + c[2] + c[3] + "x", 15},
  };
  for (const auto& [file, expected] : cases) {
    const auto summary = summarize_bytes(file);
    EXPECT_EQ(chunks_read(summary), expected);
    EXPECT_FALSE(summary.complete());
  }
}

TEST_F(reader, unknown_kinds_and_columns_are_passed_over_and_missing_columns_are_zero) {
  using namespace std::string_literals;
  const std::string unknown_kind = "\x63\x03xyz";
  const std::string loss_with_third_column = "\x0c\x08\x01\x02\x01x\x01\x05\x01\x09"s;
  const std::string note_without_flags = "\x0d\x04\x01\x02\x01y"s;
  const auto summary = summarize_bytes(
      file_with_tables(unknown_kind + loss_with_third_column + note_without_flags + tables_of(file_of())));
  EXPECT_THAT(summary.files[0].warnings, ::testing::ElementsAre("dropped 5 x"));
  EXPECT_THAT(summary.files[0].notes, ::testing::ElementsAre("y"));
}

TEST_F(reader, lengths_and_numbers_past_a_limit_are_refused) {
  format::kernel on_no_device;
  on_no_device.device = 1U << 30;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {file_with_tables("", 0xffffffff), "limit of 16 MiB"},
      {file_with_tables("\x07\x05\xff\xff\xff\xff\x0f"), "more rows than bytes"},
      {file_with_tables("\x07\xff\xff\x7f"), "runs past its end"},
      {file_of(format::name{u64{1} << 40, 0}), "limit of 1,048,576"},
      {file_of(format::name{1, 1}), "after its parent"},
      {file_of(on_no_device), "limit of 1024"},
  };
  for (const auto& [file, cause] : cases)
    EXPECT_THAT(summarize_bytes(file).files[0].warnings, Contains(HasSubstr(cause)));
}

TEST_F(reader, a_path_deeper_than_the_limit_is_refused) {
  format::writer writer;
  for (u64 id = 1; id < 5000; ++id) writer.add(format::name{id, id - 1, format::name_role::scope, "a"});
  EXPECT_THAT(summarize_bytes(writer.seal()).files[0].warnings, Contains(HasSubstr("deeper than")));
}

TEST_F(reader, any_content_behind_a_right_checksum_is_read_safely) {
  format::value_writer arguments;
  const std::array<std::int64_t, 2> sizes = {3, 1};
  arguments.map(2);
  arguments.key("x");
  arguments.tensor({"float32", "cuda:0", 4, 1, 4096, sizes, sizes});
  arguments.key("n");
  arguments.write(format::value::list{1.5, "s", format::value::map{{"type", "enum"}}});
  const std::string_view value = arguments.view();
  const std::string tables = tables_of(file_of(
      format::call{1, 3, 0, 1, 1, 1, 0, value, value, arguments.addresses()},
      format::artifact{3, "ptx", "", format::hash("text"), 4}, format::content{format::hash("text"), 0, "text"},
      format::trial{1, 1, 3, 3, 1, 1, value, value}, format::compilation{.name = 3, .hash = 3, .facts = value},
      format::launch{.id = 2, .name = 3, .call = 1}, format::process{.pid = 1, .start = 5, .host = "h"},
      format::name{1, 0, format::name_role::scope, "a"}, format::name{2, 1, format::name_role::state, "b"},
      format::name{3, 0, format::name_role::text, "_Z1fv"}, format::thread{1, "t"}, format::device{0, "d"},
      format::metric{1, 5, 3, format::value_type::text, 3}, format::open_scope{1, 1, 5}, format::scope{1, 2, 6, 1, 0},
      format::launch{1, 1, 2, 6, 3}, kernel_at(7, 1, 3), format::transfer{}, format::measurement{1, 3, 3, 3, 7},
      format::compilation{1, 1, 3}, format::pause{9, 1}, format::loss{"l", 1}, format::note{"n", 1}));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> nowhere(std::fopen("/dev/null", "w"), std::fclose);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string mutated = tables;
    for (auto edits = 1 + random() % 3; edits > 0; --edits)
      mutated[random() % mutated.size()] = static_cast<char>(random());
    const auto summary = summarize_bytes(file_with_tables(mutated));
    exporters::job given{summary, nowhere.get()};
    for (auto* write : {exporters::to_chrome, exporters::to_hatchet, exporters::to_tritonparse}) write(given);
    topics::signature_table table;
    stream::for_each_run({std::filesystem::path("test.klt")}, "", {}, [&](const auto& run) { table.add(run); });
    refused += ::testing::Value(summary.files[0].warnings, Contains(HasSubstr("malformed"))) ? 1 : 0;
  }
  EXPECT_GT(refused, 200);
  EXPECT_LT(refused, 1900);
}

}  // namespace
}  // namespace kernlight::test
