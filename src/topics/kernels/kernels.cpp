#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// An eager launch counts when it is made, because its time may never come. A replay counts with its time.
void count_call(triton_launches& all, const stream::call_row& call, std::int64_t change) {
  all.launches += static_cast<u64>(change);
  (call.is_trial() ? all.trials : all.time_and_count[call.hash].second) += static_cast<u64>(change);
}

void add_triton(triton_launches& sum, const triton_launches& part) {
  sum.launches += part.launches;
  sum.trials += part.trials;
  sum.trials_ns += part.trials_ns;
  sum.replays_without_call += part.replays_without_call;
  sum.tensor_bytes += part.tensor_bytes, sum.misaligned_bytes += part.misaligned_bytes,
      sum.tensors_ns += part.tensors_ns;
  format::add_metrics(sum.metrics, part.metrics);
  for (const auto& [hash, its] : part.time_and_count) {
    sum.time_and_count[hash].first += its.first;
    sum.time_and_count[hash].second += its.second;
  }
}

[[gnu::noinline]] void add_tensors(triton_launches& all, const stream::call_row& call, u64 ns) {
  all.tensor_bytes += static_cast<double>(call.tensors().bytes), all.tensors_ns += ns;
  all.misaligned_bytes += static_cast<double>(call.tensors().misaligned_bytes);
}

void fill_kernel(const summary& all, const kernel_row& row, report::row& out) {
  const triton_launches& triton = row.triton;
  const bool is_timed = row.durations.count() > 0;
  out.add("name", row.name).add("short_name", short_name(row.name)).add("class", class_of(row.name));
  out.add("count", row.count()).add("untimed", row.untimed);
  add_times(out, row.durations).show("mean_ns", row.durations.mean());
  if (triton.launches > 0) {
    out.add("trials", triton.trials).add("trials_ns", is_timed ? triton.trials_ns : value());
    out.add("metrics", report::numbers(triton.metrics));
  }
  if (triton.trials > 0) {
    out.show("remark", fmt::format("  (autotuning: {} launches{})", text::count(triton.trials),
                                   is_timed ? ", " + text::duration(triton.trials_ns) : ""));
  }
  const format::kernel& launch = row.slowest;
  out.add("slowest", !row.durations.max()
                         ? value()
                         : value::map{{"grid", value::list{launch.grid_x, launch.grid_y, launch.grid_z}},
                                      {"block", value::list{launch.block_x, launch.block_y, launch.block_z}},
                                      {"registers", launch.registers},
                                      {"shared_bytes", launch.static_shared_bytes + launch.dynamic_shared_bytes},
                                      {"device", launch.device},
                                      {"stream", launch.stream},
                                      {"scope", format::list_of(all.paths.steps(launch.path))}});
  add_rates(out, rates_of(all, row));
  if (const counted_kernel* its = all.of<roofline>().named(row.name)) add_counters(out, its->mean_launch());
}

}  // namespace

kernel_row& kernels::row_of(const stream::symbol& kernel) {
  if (kernel.number < found_.size() && found_[kernel.number] != nullptr) [[likely]]
    return *found_[kernel.number];
  return add_row(kernel);
}

[[gnu::noinline]] kernel_row& kernels::add_row(const stream::symbol& kernel) {
  if (kernel.number >= found_.size()) found_.resize(kernel.number + 1);
  if (kernel.number >= rows.size()) rows.resize(kernel.number + 1);
  kernel_row& row = rows[kernel.number];
  row.name = kernel.name;
  return *(found_[kernel.number] = &row);
}

void kernels::read(const format::launch& launch, stream::context& in) {
  if (launch.operation != format::operation::kernel || launch.name == 0) return;
  if (const stream::call_pointer& call = in.calls[launch.call])
    count_call(row_of(in.symbol_of(launch.name)).triton, *call, launch.change());
}

void kernels::read(const format::kernel& kernel, stream::context& in) {
  kernel_row& row = row_of(in.symbol_of(kernel.name));
  if (row.durations.count() == 0 || in.own_ns > row.durations.max()) {
    row.slowest = kernel;
    row.slowest.path = in.node_of(kernel.path);
  }
  row.durations.add(in.own_ns);
  const stream::call_pointer& call = in.calls[kernel.call];
  if (in.is_steady && in.steady.start != 0) row.steady.add(in.own_ns);
  if (in.is_steady && !(call && call->is_trial())) {
    row.advised_ns += in.own_ns;
    if (kernel.site != 0 && !call && in.sites[kernel.site].is_in_aten()) row.by_aten_ns += in.own_ns;
    ++advised;
    if (kernel.duration < tiny_kernel_ns && kernel.graph == 0) ++tiny[in.node_of(kernel.path)];
    if (unfilled_.wants(kernel, in.own_ns))
      unfilled_.add(kernel, in.own_ns, in.facts.devices[kernel.device].properties, row.unfilled);
    if (call && in.own_ns >= unfilled_meter::least_ns) add_tensors(row.triton, *call, in.own_ns);
  }
  if (call) {
    if (!in.has_launch) count_call(row.triton, *call, 1);
    (call->is_trial() ? row.triton.trials_ns : row.triton.time_and_count[call->hash].first) += in.own_ns;
    if (!call->is_trial()) add_metrics(row.triton.metrics, call->metrics);
  } else if (kernel.graph != 0) {
    ++row.triton.replays_without_call;
  }
}

void kernels::read(const format::kernel_total& total, stream::context& in) {
  kernel_row& row = row_of(in.symbol_of(total.name));
  row.durations.add_sum(total.count, total.duration);
  row.advised_ns += total.duration;
}

void kernels::end_file(stream::context& in) {
  std::exchange(unfilled_, {}).settle();
  for (const auto& [kernel, count] : in.untimed()) row_of(*kernel).untimed += count;
}

void kernels::merge(kernels& part, const stream::placement& at) {
  tiny.merge(part.tiny, at.nodes);
  advised += part.advised;
  for (kernel_row& from : part.rows) {
    if (from.count() == 0) continue;  // it was only captured, or failed
    const auto [entry, is_new] = index_.try_emplace(from.name, rows.size());
    kernel_row& row = is_new ? rows.emplace_back(kernel_row{from.name}) : rows[entry->second];
    from.slowest.path = at.nodes.at(from.slowest.path);
    if (from.durations.max() > row.durations.max()) row.slowest = from.slowest;
    if (const auto total = from.durations.total())
      at.file.is_foreign ? void(row.in_cycles[at.first_cycle] += *total) : row.add_total(at.number, *total);
    row.durations.merge(from.durations);
    row.steady.merge(from.steady);
    row.advised_ns += from.advised_ns;
    row.by_aten_ns += from.by_aten_ns;
    row.untimed += from.untimed;
    add_triton(row.triton, from.triton);
    row.unfilled += from.unfilled;
  }
}

void kernels::finish(const summary& /*all*/) {
  for (kernel_row& row : rows) {
    for (const auto& [file, ns] : std::exchange(row.in_cycles, {})) row.add_total(file, ns);
  }
}

u64 kernels::advised_ns() const {
  u64 ns = 0;
  for (const kernel_row& row : rows) ns += row.advised_ns;
  return ns;
}

const kernel_row* kernels::named(const std::string& whole_name) const {
  const auto found = index_.find(whole_name);
  return found == index_.end() ? nullptr : &rows[found->second];
}

std::vector<const kernel_row*> kernels::select(const question& asked, std::size_t* beyond_top) const {
  const bool only_steady = asked.ranks_steady_steps();
  const auto weight = [&](const kernel_row* row) {
    return weigh(row->times(only_steady), row->times(only_steady).count() + row->untimed, asked.sort);
  };
  std::vector<const kernel_row*> chosen;
  for (const kernel_row& row : rows) {
    if (asked.matches(row.name) && row.times(only_steady).count() + row.untimed > 0) chosen.push_back(&row);
  }
  std::sort(chosen.begin(), chosen.end(), [&](const kernel_row* a, const kernel_row* b) {
    const auto of_a = weight(a), of_b = weight(b);
    return std::tie(of_b, a->name) < std::tie(of_a, b->name);
  });
  const std::size_t extra = keep_first(chosen, asked.most(usual_rows));
  if (beyond_top != nullptr) *beyond_top = extra;
  return chosen;
}

void kernels::describe(const question& asked, report::section& into) const {
  std::size_t beyond = 0;
  const std::vector<const kernel_row*> chosen = select(asked, &beyond);
  if (chosen.empty()) {
    into.say("");
    into.say(rows.empty()                 ? "No kernels were recorded."
             : asked.ranks_steady_steps() ? "No kernel ran in a steady step."
             : !asked.kernel.empty()      ? "It was never launched."
                                          : "No kernel matches the filter.");
  }
  const bool only_steady = asked.ranks_steady_steps();
  u64 all_ns = 0;
  for (const kernel_row& row : rows) all_ns += row.times(only_steady).total().value_or(0);
  std::vector<std::string_view> shown;
  for (const kernel_row* row : chosen) {
    if (asked.is_brief && asked.kernel.empty()) shown.push_back(row->name);
  }
  const auto fill = [&all = asked.all, labels = labels_of(shown), all_ns, only_steady](const kernel_row* row,
                                                                                       report::row& out) {
    if (row->name.size() > 80 && labels.contains(row->name)) out.show("name", labels.at(row->name));
    if (only_steady) show_times(out, row->steady).show("count", row->steady.count() + row->untimed).show("remark", "");
    fill_kernel(all, *row, out.show("share", stats::share(row->times(only_steady).total().value_or(0), all_ns)));
  };
  into.add({name, "kernel", std::string("Kernels") + asked.steps_ranked(),
            "total=total_ns|share|count|mean=mean_ns|p50=p50_ns|p99=p99_ns|max=max_ns|kernel=name",
            report::rows_of(chosen, fill), beyond});
}

}  // namespace kernlight::topics
