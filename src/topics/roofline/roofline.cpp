#include <fmt/ranges.h>

#include "format/value_text.hpp"

#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_groups = 256;

launch_group* group_in(counted_kernel& row, u64 key, const launch_group& like) {
  if (row.groups.size() >= most_groups && !row.groups.contains(key)) return nullptr;
  return &row.groups.try_emplace(key, launch_group{like.launch, like.device, like.tensors}).first->second;
}

void fill_counted(const summary& all, bool only_steady, const std::map<std::string_view, std::string>& labels,
                  const kernel_row* kernel, report::row& out) {
  const counted_kernel& row = *all.of<roofline>().named(kernel->name);
  const auto label = labels.find(kernel->name);
  const counted_time mean = row.mean_launch();
  out.show("name", kernel->name.size() > 80 && label != labels.end() ? label->second : kernel->name);
  out.show("total_ns", kernel->times(only_steady).total()).show("mean_ns", row.ns / row.count);
  out.show("remark", show_counters(out, mean));
  std::vector<std::string> figures;
  for (const auto& [key, cell] : add_counters(out, mean)["counters"].members()) {
    if (!cell.is_null() && key != "margins")
      figures.push_back(key + "=" + (cell.text().empty() ? format::describe(cell) : cell.text()));
  }
  out.show("metrics", fmt::format("{}", fmt::join(figures, " ")));
}

}  // namespace

void roofline::add(const format::kernel& kernel, stream::context& in) {
  const stream::call_pointer& call = in.calls[kernel.call];
  if (call && call->is_trial()) return;
  const stream::symbol& symbol = in.symbol_of(kernel.name);
  if (symbol.number >= found_.size()) found_.resize(symbol.number + 1);
  if (found_[symbol.number] == nullptr) found_[symbol.number] = &rows[symbol.name];
  counted_kernel& row = *found_[symbol.number];
  const launch_group like{kernel, in.facts.devices[kernel.device].properties,
                          call ? call->tensors() : stream::tensor_sizes()};
  row.work.add(kernel, in);
  ++row.count, row.ns += in.own_ns, row.tensor_bytes += static_cast<double>(like.tensors.bytes);
  if (!in.is_steady || in.counters->of(kernel, in).left_out) return;
  // The key of another file's group differs, which only keeps the two apart.
  if (launch_group* group = group_in(row, stream::counter_figures::kind_of(kernel, in), like))
    group->work.add(kernel, in), ++group->count, group->ns += in.own_ns;
}

void roofline::end_file(stream::context& in) {
  found_.clear();
  was_asked_for = in.counters != nullptr;
  if (in.counters) sampled_ns = in.counters->sampled_ns, foreign_ns = in.counters->foreign_ns;
}

void roofline::merge(roofline& part, const stream::placement& /*at*/) {
  was_asked_for = was_asked_for || part.was_asked_for;
  sampled_ns += part.sampled_ns, foreign_ns += part.foreign_ns;
  for (const auto& [kernel, from] : part.rows) {
    counted_kernel& row = rows[kernel];
    row.work.add(from.work), row.count += from.count, row.ns += from.ns, row.tensor_bytes += from.tensor_bytes;
    for (const auto& [key, its] : from.groups) {
      if (launch_group* group = group_in(row, key, its))
        group->work.add(its.work), group->count += its.count, group->ns += its.ns;
    }
  }
}

void roofline::describe(const question& asked, report::section& into) const {
  std::size_t beyond = 0;
  std::vector<const kernel_row*> chosen = asked.all.of<kernels>().select(asked, &beyond);
  if (!was_asked_for && (asked.picks(name) || !asked.kernel.empty()) && !chosen.empty())
    into.say(""), into.say("For what bounds a kernel, record with --mode counters.");
  std::erase_if(chosen, [&](const kernel_row* row) { return named(row->name) == nullptr || sampled_ns == 0; });
  if (chosen.empty()) return;
  std::vector<std::string_view> names;
  for (const kernel_row* row : chosen) {
    if (asked.is_brief && asked.kernel.empty()) names.push_back(row->name);
  }
  into.add({"", "counters", fmt::format("Roofline of a mean launch, from {} of counters", text::duration(sampled_ns)),
            fmt::format("total=total_ns|mean=mean_ns|{}kernel=name", counter_columns),
            report::rows_of(chosen, std::bind_front(fill_counted, std::cref(asked.all), asked.ranks_steady_steps(),
                                                    labels_of(names))),
            beyond});
  if (foreign_ns > sampled_ns / 20) {
    into.say(
        fmt::format("  {} of the samples are left out, because the GPU also ran work that is not in the recording.",
                    text::percent(foreign_ns, sampled_ns)));
  }
  if (asked.kernel.empty()) return;
  const counted_time mean = named(chosen[0]->name)->mean_launch();
  if (const auto near = mean.work.share_at_roof(); near && near->value >= roof_share) {
    into.say(fmt::format("  It is at its roof. To be faster, it must {} less.",
                         mean.work.bound() <= unit::l1 ? "move" : "compute"));
  }
  std::vector<report::row> figures = list_counters(mean);
  if (figures.empty()) return;
  into.say("");
  into.add({.columns = "amount|margin|=label", .rows = report::rows_of(std::move(figures))});
}

}  // namespace kernlight::topics
