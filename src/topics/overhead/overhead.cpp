#include <numeric>

#include "text/figures.hpp"
#include "topics/kernels/kinds.hpp"
#include "topics/overhead/costs.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

std::string as_percent(double share) { return share < 0.0005 ? "less than 0.1%" : fmt::format("{:.1f}%", 100 * share); }

struct estimate {
  std::string_view kind;
  std::string name, label;
  u64 traced_ns = 0;
  stats::margin margin;
};

void add_estimates(const question& asked, const overhead& found, report::section& into) {
  const steps& timed = asked.all.of<steps>();
  const u64 count = asked.all.steady_steps();
  std::vector<estimate> all;
  for (std::size_t at = 0; count > 0 && at < part_count; ++at) {
    const auto kind = static_cast<part>(at);
    // Only the traced steps pay for recording.
    if (kind != part::recording && timed.spent[kind] > timed.spent.total() / 200) {
      all.push_back({"part", std::string(name_of(kind)), std::string(words_for(kind, timed.has_gpu)), timed.spent[kind],
                     timed.margins[at]});
    }
  }
  const question most_time{asked.all, asked.filter, sort_key::total, asked.most(10), asked.kernel, {}, true};
  for (const kernel_row* row : asked.all.of<kernels>().select(most_time)) {
    if (const auto margin = found.margins.find(row->name); count > 0 && margin != found.margins.end())
      all.push_back({"kernel", row->name, short_name(row->name), row->steady.total().value_or(0), margin->second});
  }
  const auto fill = [count, steps = timed.paced.count()](const estimate& each, report::row& out) {
    const u64 step_ns = each.traced_ns / count;
    out.add("kind", each.kind)
        .add("name", each.name)
        .add("step_ns", step_ns)
        .add("margin_ns", each.margin.divided_by(count));
    out.add("total_ns", steps > 0 ? step_ns * steps : value()).show("label", each.label);
  };
  into.add({"estimates", "estimate", "Estimates from the traced steps, with 95% margins",
            "in a step=step_ns|margin=margin_ns|in all steps=total_ns|part or kernel=label",
            report::rows_of(all, fill)});
}

}  // namespace

void overhead::sample(const format::kernel& kernel, stream::context& in) {
  std::vector<u64>& sums = by_burst_[&in.symbol_of(kernel.name)];
  sums.resize(std::max(sums.size(), in.burst + 1));
  sums[in.burst] += in.own_ns;
}

void overhead::end_file(stream::context& in) {
  const stream::file_facts& facts = in.facts;
  const u64 launches = facts.launches > 0 ? facts.launches : facts.kernels - replayed_;
  if (facts.process.overhead_ppm == 0) {
    host_ns = launches * per_launch_ns + replayed_ * per_replayed_kernel_ns + operators_ * per_operator_ns(in.file) +
              facts.scopes * per_scope_ns;
    steady_host_ns = steady_operators_ * per_operator_ns(in.file);
    return;
  }
  const format::overhead& latest = in.cost();
  active_ns = in.active_ns(), bursts = latest.bursts, traced_ns = latest.traced;
  measured_ns = latest.measured, assumed_ns = latest.assumed;
  if ((latest.flags & format::overhead::stays_attached) != 0) {
    const double untraced = stats::ratio(active_ns - std::min(active_ns, traced_ns), traced_ns);
    paused_ns = stats::scaled(active_ns, stats::ratio(launches * per_launch_when_paused_ns, active_ns) * untraced);
  }
  const double share = stats::ratio(std::accumulate(burst_steps_.begin(), burst_steps_.end(), u64{0}), timed_steps_);
  for (const auto& [symbol, sums] : std::exchange(by_burst_, {})) margins[symbol->name] = {sums, burst_steps_, share};
}

void overhead::merge(overhead& part, const stream::placement& /*at*/) {
  host_ns += part.host_ns, steady_host_ns += part.steady_host_ns;
  active_ns += part.active_ns, bursts += part.bursts, traced_ns += part.traced_ns;
  measured_ns += part.measured_ns, assumed_ns += part.assumed_ns, paused_ns += part.paused_ns;
  for (const auto& [kernel, margin] : part.margins) margins[kernel] += margin;
}

void overhead::describe_budget(const question& asked, report::section& into) const {
  u64 budget_ppm = 0, run_ns = 0;
  for (const stream::file_facts& file : asked.all.files) {
    budget_ppm = std::max(budget_ppm, file.process.overhead_ppm);
    run_ns += file.process.overhead_ppm == 0 ? 0 : file.duration_ns;
  }
  const u64 cost_ns = measured_ns + assumed_ns + paused_ns;
  const double share = stats::ratio(cost_ns, active_ns), budget = stats::ratio(budget_ppm, 1'000'000);
  const bool is_measured = assumed_ns + paused_ns <= measured_ns;
  into.add("share", share), into.add("cost_ns", cost_ns), into.add("measured", is_measured);
  into.add("budget", budget), into.add("kept", share <= budget);
  into.add("bursts", bursts), into.add("traced_ns", traced_ns), into.add("active_ns", active_ns);
  const char* why = share <= budget ? ""
                    : paused_ns > cost_ns / 2
                        ? " CUPTI could not be removed between bursts, and costs something even while paused."
                        : " The first burst comes whatever it costs, and a longer run makes up for that.";
  into.say(fmt::format("Recording cost {}{} of {}, {} the budget of {}%. {} burst{} traced {} of it.{}",
                       is_measured || share < 0.0005 ? "" : "at most about ", as_percent(share),
                       run_ns > active_ns + active_ns / 100 ? "the time in which it was on" : "the run",
                       share <= budget ? "within" : "over", static_cast<double>(budget_ppm) / 1e4, text::count(bursts),
                       bursts == 1 ? "" : "s", as_percent(stats::ratio(traced_ns, active_ns)), why));
  if (!asked.is_narrow() && asked.all.inputs.at(0).timed_from == 0) add_estimates(asked, *this, into);
}

// With a GPU, only what the host's delay has left it idle for counts.
void overhead::describe(const question& asked, report::section& into) const {
  into.is_object = true;
  into.say("");
  if (asked.all.has_budget()) return describe_budget(asked, into);
  const steps& found = asked.all.of<steps>();
  const bool has_steps = asked.all.steady_steps() > 0;
  u64 whole_ns = 0;
  for (const stream::file_facts& file : asked.all.files) whole_ns += file.duration_ns;
  if (found.has_gpu || has_steps) whole_ns = found.spent.total();
  const u64 cost_ns = std::min(whole_ns, found.has_gpu ? found.spent[part::recording]
                                         : has_steps   ? steady_host_ns
                                                       : host_ns);
  into.add("share", stats::share(cost_ns, whole_ns)), into.add("cost_ns", cost_ns), into.add("measured", false);
  into.add("host_ns", host_ns);
  const bool has_modes = std::ranges::any_of(asked.all.files, [](const auto& file) { return !file.modes.empty(); });
  const std::string of_host = fmt::format("{} of the host's time in all", text::duration(host_ns));
  into.say(fmt::format("Recording probably cost {}{}.",
                       whole_ns == 0 ? of_host
                                     : fmt::format("{} of {}, and {}", as_percent(stats::ratio(cost_ns, whole_ns)),
                                                   has_steps ? "a step" : "the run", of_host),
                       has_modes ? ", beside what probes and sampling cost" : ""));
}

}  // namespace kernlight::topics
