#include "import/trace_collector.hpp"

#include "format/inputs.hpp"

namespace kernlight::importers {
namespace {

torch_meaning meaning_of(const trace_collector::host_event& event, trace_collector::source from) {
  const std::string_view name = event.name.substr(0, format::max_text_bytes);
  return from == trace_collector::source::call
             ? meaning_of_call(name)
             : meaning_of_event(event.category, name, event.torch.forward_thread != 0);
}

}  // namespace

trace_collector::u32 trace_collector::process_of(std::string_view id) {
  if (const auto found = processes_.find(id); found != processes_.end()) return found->second;
  trace.processes.push_back({std::string(id)});
  return processes_.emplace(id, processes_.size()).first->second;
}

trace_collector::u32 trace_collector::thread_of(std::string_view process, std::string_view id) {
  if (latest_thread_ < trace.threads.size()) {
    const foreign_trace::thread& latest = trace.threads[latest_thread_];
    if (latest.id == id && trace.processes[latest.process].id == process) return latest_thread_;
  }
  key_.assign(process).append(1, '\0').append(id);
  const auto [known, is_new] = threads_.try_emplace(key_, threads_.size());
  if (is_new) trace.threads.push_back({process_of(process), std::string(id), ""});
  return latest_thread_ = known->second;
}

void trace_collector::note_process(u32 process) {
  if (std::exchange(latest_process_, process) != process && !seen_processes_.insert(process).second)
    trace.has_mixed_processes = true;
}

[[gnu::noinline]] void trace_collector::add(const host_event& event, source from) {
  const u64 step = format::hash(event.name) + 3 * format::hash(event.category) + 2 * static_cast<u64>(from) +
                   (event.torch.forward_thread != 0 ? 1 : 0);
  const auto [entry, is_new] = steps_.try_emplace(step, known_step{static_cast<u32>(steps_.size())});
  known_step& known = entry->second;
  if (is_new) {
    const torch_meaning meaning = meaning_of(event, from);
    const bool is_torchs = meaning.role != format::name_role::text || meaning.wait;
    if (is_torchs) trace.common.flags |= format::process::with_operators;
    known.is_kept = is_torchs || from < source::call;
    known.keeps_values = format::keeps_values(event.name);
    if (from == source::call) known.effect = effect_of_call(event.name);
  }
  const u32 process = trace.threads[event.thread].process;
  note_process(process);
  if (from == source::call) {
    trace.calls.push_back({event.start, event.correlation, event.thread, known.effect == call_effect::launch});
    if (known.effect > call_effect::launch)
      captures_[{process, event.start}] = known.effect == call_effect::begin_capture;
  }
  if (!known.is_kept) return;
  const u64 number = from == source::call ? event.correlation : event.torch.sequence.value_or(foreign_trace::none);
  (from == source::floating_scope ? trace.floating
   : from == source::step         ? trace.steps
                                  : trace.spans)
      .push_back({event.start, event.duration, kind_of(event, from, step, known), static_cast<u32>(number)});
}

trace_collector::u32 trace_collector::kind_of(const host_event& event, source from, u64 step, const known_step& known) {
  constexpr std::size_t most_kinds_with_inputs = format::max_names / 4;
  const torch_arguments& torch = event.torch;
  std::array<u64, 6> identity = {step, event.thread, torch.forward_thread};
  const bool has_inputs = !torch.sizes.empty() && trace.kinds.size() < most_kinds_with_inputs;
  if (has_inputs) identity[3] = format::hash(torch.sizes), identity[4] = format::hash(torch.types);
  if (has_inputs && known.keeps_values) identity[5] = format::hash(torch.values);
  lacks_inputs_ = lacks_inputs_ || (!has_inputs && !torch.sizes.empty());
  const auto [kind, is_new] = kinds_.try_emplace(hash_of(identity), static_cast<u32>(kinds_.size()));
  if (is_new) {
    const std::string inputs = has_inputs ? torch.inputs(known.keeps_values) : "";
    trace.kinds.push_back({std::string(event.name.substr(0, format::max_text_bytes)), meaning_of(event, from),
                           torch.forward_thread, event.thread, static_cast<u32>(inputs.empty() ? 0 : out_.name(inputs)),
                           known.number, from < source::call, from == source::mark});
  }
  return kind->second;
}

bool trace_collector::is_capturing(u32 thread, time at) const {
  const u32 process = trace.threads[thread].process;
  const auto next = captures_.upper_bound({process, at});
  return next != captures_.begin() && std::prev(next)->first.first == process && std::prev(next)->second;
}

void trace_collector::write(u64 timeless) {
  for (foreign_trace::call& each : trace.calls) {
    if (each.launches != 0 && is_capturing(each.thread, each.start)) each.launches = 0;
  }
  // Some tools draw operations and steps on a GPU's lanes.
  const auto is_on_gpu = [&](const foreign_trace::span& each) {
    return trace.processes[trace.threads[trace.kinds[each.kind].thread].process].device.has_value();
  };
  if (std::ranges::any_of(trace.processes, [](const auto& each) { return each.device.has_value(); }))
    std::erase_if(trace.spans, is_on_gpu), std::erase_if(trace.steps, is_on_gpu);
  if (timeless > 0) out_.add(format::loss{"events that have no valid time, or lack their begin or end", timeless});
  if (const u64 count = drop_impossible_times(trace))
    out_.add(format::loss{"events with impossible times, far from the rest of the run", count});
  if (lacks_inputs_) out_.add(format::note{"its operators have too many shapes, so the later ones lack them"});
  write_processes(trace, out_);
}

}  // namespace kernlight::importers
