#include <cuda_occupancy.h>
#include <gmock/gmock.h>

#include <random>

#include "code/occupancy.hpp"
#include "code/stages.hpp"
#include "topics/compilations/listing.hpp"

namespace kernlight::test {
namespace {

std::string stage_of_add(const char* stage) {
  static const auto summary = topics::summarize({std::filesystem::path(TEST_DATA "/triton.klt")});
  return load_stage(summary, choose_compilation(summary, "add", ""), stage);
}

std::string mutated(std::string bytes, std::mt19937& random) {
  for (auto edits = 1 + random() % 20; edits > 0; --edits) bytes[random() % bytes.size()] = static_cast<char>(random());
  return bytes.substr(0, random() % 8 == 0 ? random() % bytes.size() : bytes.size());
}

TEST(line_table, an_unknown_version_is_named) {
  std::string bytes = stage_of_add("cubin");
  bytes[code::cubin(bytes).section(".debug_line").data() - bytes.data() + 4] = 5;
  EXPECT_THAT([&] { code::origins_in_cubin(bytes, "add", ""); },
              ::testing::ThrowsMessage<code::bad_cubin>(::testing::HasSubstr("DWARF version 5")));
}

TEST(occupancy, agrees_with_nvidias_calculator) {
  struct device {
    int major, minor, threads, blocks, shared_kib;
  };
  for (const device each : std::initializer_list<device>{{3, 5, 2048, 16, 48},
                                                         {5, 0, 2048, 32, 64},
                                                         {5, 2, 2048, 32, 96},
                                                         {6, 0, 2048, 32, 64},
                                                         {6, 1, 2048, 32, 96},
                                                         {7, 0, 2048, 32, 96},
                                                         {7, 5, 1024, 16, 64},
                                                         {8, 0, 2048, 32, 164},
                                                         {8, 6, 1536, 16, 100},
                                                         {8, 7, 1536, 16, 164},
                                                         {8, 9, 1536, 24, 100},
                                                         {9, 0, 2048, 32, 228},
                                                         {10, 0, 2048, 32, 228},
                                                         {10, 3, 2048, 32, 228},
                                                         {11, 0, 1536, 24, 228},
                                                         {12, 0, 1536, 24, 100},
                                                         {12, 1, 1536, 24, 100}}) {
    using size = std::uint64_t;
    cudaOccDeviceProp theirs;
    theirs.computeMajor = each.major, theirs.computeMinor = each.minor;
    theirs.maxThreadsPerBlock = 1024, theirs.maxThreadsPerMultiprocessor = each.threads;
    theirs.regsPerBlock = theirs.regsPerMultiprocessor = 65536, theirs.warpSize = 32, theirs.numSms = 1;
    theirs.sharedMemPerBlock = 48U << 10, theirs.sharedMemPerMultiprocessor = size(each.shared_kib) << 10;
    theirs.reservedSharedMemPerBlock = each.major < 8 ? 0 : 1024;
    theirs.sharedMemPerBlockOptin = each.major < 7
                                        ? theirs.sharedMemPerBlock
                                        : theirs.sharedMemPerMultiprocessor - theirs.reservedSharedMemPerBlock;
    const auto architecture = static_cast<unsigned>(10 * each.major + each.minor);
    const code::sm_limits ours = each.major >= 7 ? code::sm_limits::of(architecture)
                                                 : code::sm_limits{size(each.threads), size(each.blocks), 65536,
                                                                   theirs.sharedMemPerMultiprocessor, architecture};
    std::mt19937 random(architecture);
    for (int round = 0; round < 3000; ++round) {
      cudaOccFuncAttributes kernel;
      kernel.maxThreadsPerBlock = 1024, kernel.numRegs = static_cast<int>(8 + random() % 248),
      kernel.numBlockBarriers = 1;
      kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
      kernel.maxDynamicSharedSizeBytes = theirs.sharedMemPerBlockOptin;
      const size threads = 1 + random() % (round % 2 == 0 ? 1024 : 128),
                 shared = (random() % theirs.sharedMemPerBlockOptin) >> (random() % 6);
      const cudaOccDeviceState state;
      cudaOccResult result{};
      const auto status =
          cudaOccMaxActiveBlocksPerMultiprocessor(&result, &theirs, &kernel, &state, static_cast<int>(threads), shared);
      if (status == CUDA_OCC_ERROR_UNKNOWN_DEVICE && each.major > 9) break;  // an older header
      ASSERT_EQ(ours.resident_blocks(threads, size(kernel.numRegs), shared), size(result.activeBlocksPerMultiprocessor))
          << "sm_" << architecture << ": " << threads << " threads, " << kernel.numRegs << " registers, " << shared;
    }
  }
}

TEST(cubin, any_bytes_are_read_or_refused) {
  const std::string whole = stage_of_add("cubin");
  EXPECT_EQ(code::cubin(whole).resources_of("add").value_or(code::resources()).registers, 26U);
  std::mt19937 random(1);
  int refused = 0, read = 0;
  for (int round = 0; round < 1000; ++round) {
    const std::string bytes = mutated(whole, random);
    try {
      EXPECT_LE(code::cubin(bytes).callers_of([](std::string_view /*name*/) { return true; }).size(), bytes.size());
      read += code::cubin(bytes).resources_of("add") && !code::origins_in_cubin(bytes, "add", "ret;").empty() ? 1 : 0;
    } catch (const code::bad_cubin&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_GT(read, 100);
}

TEST(stages, any_text_gives_an_origin_for_each_line) {
  std::mt19937 random(1);
  for (const char* stage : {"ttgir", "llir", "ptx"}) {
    const std::string whole = stage_of_add(stage);
    for (int round = 0; round < 50; ++round) {
      const std::string text = mutated(whole, random) + "\n";
      EXPECT_EQ(topics::list_stage(text, stage).size(), std::count(text.begin(), text.end(), '\n'));
    }
  }
}

TEST(stages, a_circle_of_locations_ends) {
  EXPECT_LE(code::origins_in_mlir("#loc = loc(callsite(#loc at \"a\":1:2))\nx loc(#loc)")[1].size(),
            code::deepest_origin);
  EXPECT_EQ(code::origins_in_llvm("x, !dbg !1\n!1 = !DILocation(line: 3, inlinedAt: !1)")[0].size(),
            code::deepest_origin);
}

TEST(distribution, merging_gives_what_adding_does) {
  for (const auto& [first, second] : {std::pair{10, 20}, {10, 5000}, {5000, 10}, {5000, 5000}}) {
    stats::distribution a, b, all;
    for (int at = 0; at < first + second; ++at) {
      (at < first ? a : b).add(1000 + 7U * at);
      all.add(1000 + 7U * at);
    }
    a.merge(b);
    EXPECT_EQ(std::tuple(a.count(), a.total(), a.min(), a.percentile(50), a.percentile(99)),
              std::tuple(all.count(), all.total(), all.min(), all.percentile(50), all.percentile(99)));
  }
}

}  // namespace
}  // namespace kernlight::test
