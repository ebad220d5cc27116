#include "text/figures.hpp"
#include "topics/summary.hpp"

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
  const auto& hashes = kernel.triton.time_and_count;
  out.add({"unfilled_gpu", unfilled.ns,
           too_few ? fmt::format("{} has {} CTAs for {} SMs", kernel.name, unfilled.ctas, unfilled.room)
                   : fmt::format("{} has {} CTAs where {} run at once, so its last wave has only {}", kernel.name,
                                 unfilled.ctas, unfilled.room, unfilled.ctas % unfilled.room),
           too_few ? "Use smaller blocks, split the reduction over CTAs, or run other work beside it"
                   : "Choose a block size that fills whole waves, or let a fixed number of CTAs loop over the tiles",
           kernel.name, kernel.slowest.path, hashes.empty() ? std::nullopt : defined_at(all, hashes.begin()->first)});
}

// Less is usually the scratch array of a math function's slow path.
constexpr u64 least_local_bytes = 64;

finding spills_in(const kernel_row& kernel, u64 ns, u64 registers, u64 local_bytes,
                  std::optional<code::source_line> line = {}) {
  return {"register_spills",
          stats::scaled(ns, std::min(0.5, stats::ratio(local_bytes, 4 * registers))),
          fmt::format("{} keeps {} bytes a thread in local memory, beside {} registers", kernel.name, local_bytes,
                      registers),
          "Give each thread less to hold: smaller blocks, more warps, or a higher limit on registers",
          kernel.name,
          kernel.slowest.path,
          std::move(line)};
}

}  // namespace

void kernels::find(const question& asked, finding_list& out) const {
  find_tiny(asked.all, out);
  for (const kernel_row& kernel : rows) {
    if (kernel.by_aten_ns > kernel.advised_ns / 2) continue;  // the user can change neither its grid nor its code
    find_unfilled(asked.all, kernel, out);
    if (kernel.triton.launches == 0 && kernel.slowest.local_bytes >= 2 * least_local_bytes)
      out.add(spills_in(kernel, kernel.advised_ns, kernel.slowest.registers, kernel.slowest.local_bytes));
  }
  for (const auto& [made, ns] : launched_compilations(asked.all, out.least_stake_ns)) {
    const value known = made->facts();
    const u64 local_bytes = known["local_bytes"].count().value_or(0);
    if (const kernel_row* kernel = named(made->name); kernel != nullptr && local_bytes >= least_local_bytes) {
      out.add(spills_in(*kernel, ns, known["registers"].count().value_or(0), local_bytes,
                        defined_at(asked.all, made->hash)));
    }
  }
}

}  // namespace kernlight::topics
