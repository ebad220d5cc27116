#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/memory/causes.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

using text::bytes;

constexpr std::size_t usual_parts = 6, usual_failures = 1, usual_devices = 8;
constexpr u64 least_mentioned = 1'000'000;

report::row& add_place(report::row& out, const memory_place& place) {
  out.add("operator", unless_empty(place.what))
      .add("module", unless_empty(place.module))
      .add("backward", place.is_backward);
  return out.add("file", unless_empty(place.file)).add("line", place.file.empty() ? value() : place.line);
}

report::row data_of(const memory_moment& when) {
  report::row out;
  return add_place(out.add("time_ns", when.time_ns).add("step", when.step), when.place);
}

value data_of(const memory_parts& parts) {
  return report::data_of(report::rows_of(std::span(parts), [](const memory_part& each, report::row& out) {
    add_place(out.add("kind", name_of(each.kind)).add("bytes", each.bytes).add("blocks", each.blocks), each.place);
  }));
}

void fill_growth(const memory_growth& it, report::row& out) {
  out.add("step_bytes", it.step_bytes).add("bytes", it.bytes).add("first_step", it.first_step);
  add_place(out.add("runs_out_at_step", it.runs_out_at).add("piles_up", it.piles_up), it.place);
}

void fill_failure(const memory_failure& it, report::row& out) {
  const memory_verdict verdict = judge(it);
  out = data_of(it.when);
  out.add("requested_bytes", it.requested).add("count", it.count).add("went_on", it.went_on);
  out.add("allocated_bytes", it.allocated).add("reserved_bytes", it.reserved).add("free_bytes", it.free);
  out.add("other_processes_bytes", it.of_others).add("cause", verdict.cause).add("evidence", verdict.evidence);
  out.add("next_step", verdict.remedy).add("live", data_of(it.live));
}

void fill_device(const summary& all, const device_memory& it, report::row& out) {
  const auto unless_zero = [](u64 number) { return number == 0 ? value() : value(number); };
  out.add("device", it.device)
      .add("recording", all.files[it.file].path)
      .add("allocator", it.has_allocator ? "torch" : "cuda");
  out.add("peak_allocated_bytes", it.peak_allocated)
      .add("peak_reserved_bytes", it.peak_reserved)
      .add("peaks_are_exact", it.is_exact);
  out.add("total_bytes", unless_zero(it.total)).add("limit_bytes", unless_zero(it.limit));
  out.add("peak", data_of(it.peak).data)
      .add("reserved_peak", data_of(it.reserved_peak).data)
      .add("at_peak", data_of(it.at_peak));
  out.add("graph_pool_bytes", it.graph_pools).add("outside_bytes", it.peak_outside).add("outside", data_of(it.outside));
  out.add("unexplained_bytes", unless_zero(it.unexplained))
      .add("managed_bytes", it.peak_managed)
      .add("pinned_bytes", it.peak_pinned);
  out.add("retries", it.retries.count).add("steady_allocations", it.mallocs.count);
  out.add("growth", report::data_of(report::rows_of(std::span(it.growths), fill_growth)));
  out.add("out_of_memory", report::data_of(report::rows_of(std::span(it.failures), fill_failure)));
  out.show("name", memory::label(all, it)).show("bytes", it.peak_allocated);
  out.show("details", "reserved " + std::to_string(it.peak_reserved));
}

std::string kinds_of(const memory_parts& parts) {
  std::vector<std::string> words;
  for (const auto& [kind, amount] : by_kind(parts))
    words.push_back(fmt::format("{} {}", words_for(kind), bytes(amount)));
  return fmt::format("{}", fmt::join(words, ", "));
}

// The rest is one row, so that the table adds up.
void add_parts(report::section& into, std::string title, const char* kind, memory_parts parts, std::size_t most,
               bool shows_kinds) {
  u64 whole = 0, shown = 0;
  for (const memory_part& each : parts) whole += each.bytes;
  const std::size_t more = parts.size() > most + 1 ? keep_first(parts, most) : 0;
  std::vector<report::row> rows;
  const auto add = [&](u64 amount, value blocks, const std::string& name) {
    rows.emplace_back()
        .show("bytes", amount)
        .show("share", stats::share(amount, whole))
        .show("count", std::move(blocks))
        .show("name", name);
    shown += amount;
  };
  for (const memory_part& each : parts) {
    const std::string place = each.place.label();
    const bool has_kind = place.empty() || (shows_kinds && !each.place.what.starts_with("cu"));
    add(each.bytes, each.blocks == 0 ? value() : each.blocks,
        fmt::format("{}{}{}", has_kind ? words_for(each.kind) : "", has_kind && !place.empty() ? ": " : "", place));
  }
  if (more > 0) add(whole - shown, {}, fmt::format("{} more; see them with --top", text::count(more)));
  into.add({.kind = kind,
            .title = std::move(title),
            .columns = "bytes|share|blocks=count|made by=name",
            .rows = report::rows_of(std::move(rows))});
}

memory_parts regrouped(const memory_parts& parts, auto&& reduce) {
  std::map<std::pair<memory_place, memory_kind>, memory_part> sums;
  for (const memory_part& each : parts) {
    const memory_place place = reduce(each.place);
    const memory_kind kind = place == memory_place{} ? each.kind : memory_kind::other;
    memory_part& sum = sums.try_emplace({place, kind}, memory_part{kind, place}).first->second;
    sum.blocks += each.blocks, sum.bytes += each.bytes;
  }
  memory_parts all;
  for (auto& [key, sum] : sums) all.push_back(std::move(sum));
  std::ranges::stable_sort(all, std::greater(), &memory_part::bytes);
  return all;
}

std::string moment_in_words(const memory_moment& when) {
  const std::string place = when.place.label();
  return fmt::format("{} {}{}{}", when.step ? fmt::format("in step {}, at", *when.step) : "at",
                     text::duration(when.time_ns), place.empty() ? "" : ", with ", place);
}

void say_what_else(const device_memory& it, report::section& into) {
  std::vector<std::string> others;
  const auto add = [&](u64 amount, std::string_view what) {
    if (amount >= least_mentioned) others.push_back(fmt::format("{} {}", bytes(amount), what));
  };
  add(it.peak_outside, it.outside.empty() ? "" : "straight from CUDA, most of it from " + it.outside[0].place.what);
  add(it.unexplained, it.is_partial ? "for CUDA itself, other processes and allocations that were not seen"
                                    : "for CUDA itself and any other process");
  add(it.peak_managed, "of managed memory");
  add(it.peak_pinned, "pinned on the host");
  if (!others.empty())
    into.say(fmt::format("  {}: {}.", it.has_allocator ? "Outside the allocator" : "Besides", fmt::join(others, "; ")));
}

void describe_device(const question& asked, const device_memory& it, report::section& into) {
  const bool has_kinds =
      it.has_allocator && (asked.all.files[it.file].process.flags & format::process::with_operators) != 0;
  const std::string bound = it.limit != 0   ? fmt::format(" of the {} that it may have", bytes(it.limit))
                            : it.total != 0 ? " of " + bytes(it.total)
                                            : "";
  into.say("");
  into.say(fmt::format("Memory of {} peaks at {}{}{}, {}.", memory::label(asked.all, it),
                       it.is_exact ? "" : "no less than ", bytes(it.peak_allocated), bound, moment_in_words(it.peak)));
  if (!it.is_exact) into.say("  That is a lower bound, because not all allocations of the run were followed.");
  if (has_kinds && !it.at_peak.empty()) into.say(fmt::format("  By kind: {}.", kinds_of(it.at_peak)));
  if (it.has_allocator) {
    into.say(fmt::format("  PyTorch's allocator reserves up to {}{}, {}.", bytes(it.peak_reserved),
                         it.graph_pools > 0 ? fmt::format(" ({} in the pools of graphs)", bytes(it.graph_pools)) : "",
                         moment_in_words(it.reserved_peak)));
  }
  say_what_else(it, into);
  for (const memory_growth& each : it.growths) {
    if (asked.picks(memory::name) || is_harmful(each) || each.bytes >= it.peak_allocated / 10)
      into.say(fmt::format("  {}.", judge(each).evidence));
  }
  if (it.mallocs.is_usual && it.mallocs.count > 1)
    into.say(fmt::format("  Steady steps get memory from CUDA {} times, with {} retries.",
                         text::count(it.mallocs.count), text::count(it.retries.count)));
  const bool has_died_there =
      !it.failures.empty() && !it.failures[0].went_on && it.failures[0].allocated == it.peak_allocated;
  if ((it.has_allocator && !has_kinds) || (has_died_there && asked.is_brief && asked.sections.empty())) return;
  const std::size_t most = asked.most(asked.picks(memory::name) ? usual_rows : usual_parts);
  add_parts(into, "Live at the peak", "at_peak", it.at_peak, most, true);
  if (!asked.picks(memory::name) || !has_kinds) return;
  add_parts(into, "The same, by module", "",
            regrouped(it.at_peak, [](const memory_place& each) { return memory_place{.module = each.module}; }), most,
            false);
  add_parts(into, "The same, by line", "",
            regrouped(it.at_peak,
                      [](const memory_place& each) { return memory_place{.file = each.file, .line = each.line}; }),
            most, false);
  add_parts(into, "Outside the allocator, at its own peak", "", it.outside, most, false);
}

void describe_failure(const question& asked, const device_memory& device, const memory_failure& it,
                      report::section& into) {
  const memory_verdict verdict = judge(it);
  std::string cause(verdict.cause);
  std::ranges::replace(cause, '_', ' ');
  into.say(fmt::format("OUT OF MEMORY on {} after {}: {}.{}{}", memory::label(asked.all, device),
                       text::duration(it.when.time_ns), describe_request(it),
                       it.count > 1 ? fmt::format(" It happened there {} times.", text::count(it.count)) : "",
                       it.went_on ? " The program went on." : ""));
  into.say(fmt::format("  Cause: {}. {}.", cause, verdict.evidence));
  into.say(fmt::format("  Next: {}.", verdict.remedy));
  std::vector<std::string> figures;
  if (device.has_allocator) figures = {bytes(it.allocated) + " allocated", bytes(it.reserved) + " reserved"};
  if (it.outside > 0) figures.push_back(bytes(it.outside) + " straight from CUDA");
  if (it.free) figures.push_back(fmt::format("{} of the GPU's {} free", bytes(*it.free), bytes(it.total)));
  if (!figures.empty()) into.say(fmt::format("  Then: {}.", fmt::join(figures, ", ")));
  if (device.has_allocator && !it.live.empty()) into.say(fmt::format("  By kind: {}.", kinds_of(it.live)));
  add_parts(into, "Live when it ran out", "live_at_failure", it.live, asked.most(usual_parts), true);
  report::row summary;
  summary.show("name", memory::label(asked.all, device))
      .show("count", it.count)
      .show("bytes", it.requested)
      .show("source", it.when.place.label());
  into.add({.kind = "out_of_memory",
            .rows = report::rows_of(
                {summary.show("details", fmt::format("{}: {}. {}.", cause, verdict.evidence, verdict.remedy))})});
  into.say("");
}

}  // namespace

// Those that ended a program come first.
void out_of_memory::describe(const question& asked, report::section& into) {
  if (asked.is_narrow()) return;
  std::vector<std::pair<const device_memory*, const memory_failure*>> all;
  for (const device_memory& device : asked.all.of<memory>().devices) {
    for (const memory_failure& each : device.failures) all.emplace_back(&device, &each);
  }
  std::ranges::stable_sort(all, {}, [](const auto& each) { return each.second->went_on; });
  const std::size_t more = keep_first(all, asked.most(asked.sections.empty() ? usual_failures : usual_devices));
  for (const auto& [device, failure] : all) describe_failure(asked, *device, *failure, into);
  if (more > 0)
    into.say(fmt::format("Memory ran out in {} more place(s); see them with --top.", text::count(more))), into.say("");
}

void memory::describe(const question& asked, report::section& into) const {
  if (asked.is_narrow()) return;
  if (asked.picks(name) && !asked.picks(out_of_memory::name) &&
      std::ranges::any_of(devices, [](const auto& each) { return !each.failures.empty(); }))
    into.say(""), out_of_memory::describe(asked, into);
  const auto fill = std::bind_front(fill_device, std::cref(asked.all));
  into.add({.key = name, .kind = "memory", .rows = report::rows_of(std::span(devices), fill)});
  if (devices.empty() || (!asked.filter.empty() && !asked.picks(name))) return;
  std::vector<const device_memory*> ranked;
  ranked.reserve(devices.size());
  for (const device_memory& each : devices) ranked.push_back(&each);
  std::ranges::stable_sort(ranked, std::greater(), &device_memory::peak_allocated);
  const std::size_t more = keep_first(ranked, asked.most(usual_devices));
  if (devices.size() > 1) {
    into.add(
        {.title = "Peaks of memory",
         .columns = "allocated=peak_allocated_bytes|reserved=peak_reserved_bytes|device=name",
         .rows = report::rows_of(ranked, [fill](const device_memory* each, report::row& out) { fill(*each, out); }),
         .beyond_top = more});
  }
  keep_first(ranked, asked.picks(name) ? ranked.size() : 1);
  for (const device_memory* each : ranked) {
    if (each->peak_reserved + each->peak_managed + each->peak_pinned > 0) describe_device(asked, *each, into);
  }
}

}  // namespace kernlight::topics
