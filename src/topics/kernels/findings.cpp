#include "text/figures.hpp"
#include "topics/roofline/headroom.hpp"

namespace kernlight::topics {
namespace {

void find_tiny(const summary& all, finding_list& out) {
  const stream::by_node<u64>& by_scope = all.of<kernels>().tiny;
  const u64 count = all.of<kernels>().advised;
  u64 tiny = 0;
  for (std::size_t at = 0; at < all.paths.size(); ++at) tiny += by_scope[at];
  // They cost nothing if the host is ahead of the GPU.
  const u64 stake = std::min(all.of<steps>().spent[part::launching], tiny * tiny_kernel_ns);
  if (tiny < 500 || tiny < count / 3 || stake < all.of<kernels>().advised_ns() / 5) return;
  out.add({.rule = "tiny_kernels",
           .stake_ns = stake,
           .evidence = fmt::format("{} of {} kernels take less than {}, about what it costs to launch one",
                                   text::count(tiny), text::count(count), text::duration(tiny_kernel_ns)),
           .next_step = "Capture them in a CUDA graph, or fuse them with torch.compile",
           .scope = by_scope.largest(),
           .line = all.of<steps>().main_line_of(part::launching)});
}

void find_unfilled(const summary& all, const kernel_row& kernel, finding_list& out) {
  const unfilled_time& unfilled = kernel.unfilled;
  // A collective leaves SMs free on purpose.
  if (unfilled.ns == 0 || unfilled.ns < kernel.advised_ns / 4 || stream::is_collective(kernel.name)) return;
  const bool too_few = unfilled.ctas < unfilled.room;
  const headroom room = headroom_of(all, kernel, relief::spread);
  if (room.may_be_at_roof() || (kernel.is_of_a_library() && !too_few)) return;
  out.add({"unfilled_gpu", std::min(unfilled.ns, room.ns),
           too_few ? fmt::format("{} has {} CTAs for {} SMs", kernel.name, unfilled.ctas, unfilled.room)
                   : fmt::format("{} has {} CTAs where {} run at once, so its last wave has only {}", kernel.name,
                                 unfilled.ctas, unfilled.room, unfilled.ctas % unfilled.room),
           kernel.is_of_a_library()
               ? "Give the library more work in one call, as a batch, or run other work beside it in another stream"
           : too_few ? "Use smaller blocks, split the reduction over CTAs, or run other work beside it"
                     : "Choose a block size that fills whole waves, or let a fixed number of CTAs loop over the tiles",
           kernel.name, kernel.slowest.path, defined_at(all, kernel)});
}

// Less is usually the scratch array of a math function's slow path.
constexpr u64 least_local_bytes = 64;

// Spills count against what the registers hold. Without counters they are taken to cost half the time at most.
void find_spills(const summary& all, const kernel_row& kernel, u64 ns, u64 registers, u64 local_bytes,
                 std::optional<code::source_line> line, finding_list& out) {
  if (kernel.is_of_a_library()) return;
  const headroom room = headroom_of(all, kernel, relief::spills);
  const u64 most_ns = stats::scaled(ns, stats::ratio(local_bytes, 4 * registers));
  out.add({"register_spills", std::min(most_ns, room.stake(ns / 2)),
           fmt::format("{} keeps {} bytes a thread in local memory, beside {} registers", kernel.name, local_bytes,
                       registers),
           "Give each thread less to hold: smaller blocks, more warps, or a higher limit on registers", kernel.name,
           kernel.slowest.path, std::move(line)});
}

}  // namespace

std::optional<code::source_line> defined_at(const summary& all, const kernel_row& kernel) {
  const auto& hashes = kernel.triton.time_and_count;
  return hashes.empty() ? std::nullopt : defined_at(all, hashes.begin()->first);
}

void kernels::find(const question& asked, finding_list& out) const {
  find_tiny(asked.all, out);
  for (const kernel_row& kernel : rows) {
    if (kernel.by_aten_ns > kernel.advised_ns / 2) continue;  // the advice on operators is for these
    find_unfilled(asked.all, kernel, out);
    if (kernel.triton.launches == 0 && kernel.slowest.local_bytes >= 2 * least_local_bytes)
      find_spills(asked.all, kernel, kernel.advised_ns, kernel.slowest.registers, kernel.slowest.local_bytes, {}, out);
  }
  for (const auto& [made, ns] : launched_compilations(asked.all, out.least_stake_ns)) {
    const value known = made->facts();
    const u64 local_bytes = known["local_bytes"].count().value_or(0);
    if (const kernel_row* kernel = named(made->name); kernel != nullptr && local_bytes >= least_local_bytes) {
      find_spills(asked.all, *kernel, ns, known["registers"].count().value_or(0), local_bytes,
                  defined_at(asked.all, made->hash), out);
    }
  }
}

}  // namespace kernlight::topics
