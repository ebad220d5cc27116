// make_ranks FOLDER RANKS STEPS [operators]
//
// Writes the recordings of a made-up job, for benchmarks and tests. A step has 98 kernels of about 10 us, then an
// all-reduce whose first 100 us overlap them, and then a small one. Rank 1 computes half as long again. Each rank has
// its own host, whose wall clock is ahead by a millisecond for each rank. With `operators`, each of the 98 has a
// module, an operator and a tensor that lives until the step ends.
#include <fmt/format.h>

#include <fstream>
#include <random>

#include <utility>
#include "format/writer.hpp"

namespace {

using namespace kernlight::format;

void write_rank(const std::string& folder, u64 rank, u64 ranks, u64 steps, bool with_operators) {
  constexpr u64 first_kernel = 10, all_reduce = 2, its_word = 3, group = 4, small_one = 5, step_scope = 1,
                start = 1'000'000'000, step_ns = 2'000'000;
  std::ofstream file(fmt::format("{}/job.rank{}.klt", folder, rank), std::ios::binary);
  std::minstd_rand noise(static_cast<unsigned>(rank + 1));
  writer out;
  const std::string host = fmt::format("node{}", rank);
  out.add(process{.pid = 1000 + rank,
                  .rank_plus_one = rank + 1,
                  .start = start,
                  .unix_start = 1'700'000'000'000'000'000 + rank * 1'000'000,
                  .host = host,
                  .command = "generated",
                  .ranks = ranks});
  out.add(thread{1, "main"});
  out.add(name{step_scope, 0, name_role::scope, "step"});
  out.add(name{all_reduce, 0, name_role::text, "ncclDevKernel_AllReduce_Sum_f32_RING_LL"});
  out.add(name{small_one, 0, name_role::text, "ncclDevKernel_AllReduce_Sum_f32_TREE_LL"});
  out.add(name{its_word, 0, name_role::text, "all_reduce"});
  out.add(name{group, 0, name_role::text, "0"});
  for (u64 at = 0; at < 33; ++at) out.add(name{first_kernel + at, 0, name_role::text, fmt::format("layer_{}", at)});
  constexpr u64 first_module = first_kernel + 33, first_operator = first_module + 33, tensor_bytes = 1U << 20;
  for (u64 at = 0; with_operators && at < 33; ++at)
    out.add(name{first_module + at, 0, name_role::module, fmt::format("Linear layers.{}", at)});
  for (u64 at = 0; with_operators && at < 33; ++at)
    out.add(name{first_operator + at, first_module + at, name_role::op, "aten::mm"});
  u64 launches = 0, calls = 0, allocated = 0;
  const auto note_tensor = [&](memory_action action, u64 at, u64 time, u64 site) {
    allocated += action == memory_action::allocate ? tensor_bytes : 0 - tensor_bytes;
    out.add(allocation{.time = time,
                       .action = action,
                       .address = (at + 1) * tensor_bytes,
                       .bytes = tensor_bytes,
                       .site = site,
                       .allocated = allocated,
                       .reserved = 98 * tensor_bytes});
  };
  const auto run = [&](u64 which, u64 stream, u64 from, u64 until, u64 site = 0) {
    out.add(launch{++launches, 1, step_scope, from - 5000, which});
    out.add(kernel{
        {launches, step_scope, from, until - from, 0, stream, 0, site}, which, which, 1024, 1, 1, 128, 1, 1, 32});
  };
  const auto communicate = [&](u64 which, u64 bytes, u64 from, u64 until) {
    run(which, 8, from, until);
    ++calls;
    out.add(
        collective{{calls, 1, step_scope, 0, from - 6000, its_word, group, 0, ranks, 1, 1, rank + 1, 0, calls, bytes},
                   launches,
                   from,
                   until - from});
  };
  for (u64 step = 0; step < steps; ++step) {
    const u64 began = start + (step + 1) * step_ns;
    u64 now = began + 10'000;
    for (u64 at = 0; at < 98; ++at) {
      const u64 from = std::exchange(now, now + (rank == 1 ? 15'000 : 10'000) + noise() % 256);
      const u64 site = with_operators ? first_operator + at % 33 : 0;
      run(first_kernel + at % 33, 7, from, now, site);
      if (!with_operators) continue;
      note_tensor(memory_action::allocate, at, from - 6000, site);
      out.add(operator_call{1, site, from - 7000, 4000});
      out.add(operator_call{1, first_module + at % 33, from - 8000, 6000});
    }
    for (u64 at = 0; with_operators && at < 98; ++at) note_tensor(memory_action::release, at, now + 100 * at, 0);
    const u64 reduced = began + 1'680'000 + noise() % 2000;
    communicate(all_reduce, 32U << 20, now - 100'000, reduced);
    communicate(small_one, 4, reduced, began + 1'700'000 + noise() % 2000);
    out.add(scope{1, step_scope, began, 1'800'000});
    out.add(step_mark{began + 1'800'000});
    if (step % 200 == 199) {
      out.add(checkpoint{now});
      file << out.seal();
    }
  }
  out.add(checkpoint{start + (steps + 1) * step_ns, checkpoint::last});
  file << out.seal();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4 && (argc != 5 || argv[4] != std::string_view("operators")))
    throw std::invalid_argument("usage: make_ranks FOLDER RANKS STEPS [operators]");
  for (u64 rank = 0; rank < std::stoull(argv[2]); ++rank)
    write_rank(argv[1], rank, std::stoull(argv[2]), std::stoull(argv[3]), argc == 5);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
