#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "topics/roofline/headroom.hpp"

namespace kernlight::topics {
namespace {

std::string spread(const means_by_number& means) {
  const auto [least, most] = means.range();
  return fmt::format("{} (#{}) to {} (#{})", text::count(least.cycles), least.number, text::count(most.cycles),
                     most.number);
}

void fill_site(const probe_summary& probed, std::size_t at, report::row& out) {
  const std::vector<stream::site_row>& sites = probed.kernel->sites;
  const stream::site_row& site = sites[at];
  const site_summary& measured = probed.sites[at];
  std::vector<std::string_view> path;
  for (std::optional<std::size_t> step = at; step; step = sites[*step].parent) path.emplace_back(sites[*step].name);
  std::reverse(path.begin(), path.end());
  value::map by_warp;
  for (const auto [warp, cycles] : measured.by_warp.all()) by_warp.emplace_back(std::to_string(warp), cycles);
  const auto [least, most] = measured.by_cta.range();
  const stats::distribution& tracks = measured.of_tracks;

  out.add("path", format::list_of(path)).add("kind", site.kind).add("file", site.at.file).add("line", site.at.line);
  out.add("count", measured.count).add("cycles", measured.cycles);
  out.add("moved_out", site.moved_out).add("moved_in", site.moved_in);
  out.add("track_cycles", value::map{{"min", tracks.min()}, {"p50", tracks.percentile(50)}, {"max", tracks.max()}});
  out.add("by_warp", by_warp);
  out.add("by_cta",
          value::map{
              {"least_cta", least.number}, {"least", least.cycles}, {"most_cta", most.number}, {"most", most.cycles}});
  out.show("name", fmt::format("{}", fmt::join(path, "/"))).show("source", probed.kernel->name);
  out.show("metrics", fmt::format("cycles={}", measured.cycles)).show("site", site.name).show("depth", path.size() - 1);
  out.show("share", stats::share(measured.cycles, probed.cycles));
  if (measured.count == 0) return void(out.show("remark", "  (not reached by the recording thread)"));
  out.show("each", measured.cycles / measured.count);
  out.show("warps", spread(measured.by_warp)).show("ctas", spread(measured.by_cta));
  if (site.moved_out + site.moved_in > 0)
    out.show("remark", fmt::format("  (MOVED: {} instruction(s) out, {} in)", site.moved_out, site.moved_in));
}

report::row_source sites_of(const probe_summary& probed) {
  return report::rows_of(sites_in_order(*probed.kernel), std::bind_front(fill_site, std::cref(probed)));
}

struct probe_cost {
  std::string_view key, label;
  clean_and_probed<u64> amounts;
  std::string (*shown)(u64) = text::count;
};

std::vector<probe_cost> costs_of(const probe_summary& probed) {
  return {{"registers", "registers", probed.registers},
          {"spills", "spills", probed.spills},
          {"shared_bytes", "shared memory", probed.shared_bytes, text::bytes},
          {"ctas_on_an_sm", "CTAs on an SM", probed.resident_blocks},
          {"launch_ns",
           probed.launch_ns.clean ? "median time"
                                  : "median time; to compare, add every=2 to the mode, or a recording without it",
           probed.launch_ns, [](u64 ns) { return text::duration(ns); }}};
}

void fill_probed(const probe_summary* probed, report::row& out) {
  const value& described = probed->kernel->described;
  out.add("kernel", probed->kernel->name).add("mode", described["mode"].text());
  out.add("buffer_type", described["is_global"] == value(true) ? "global" : "shared");
  out.add("buffer_events", described["capacity"].count().value_or(0) / 8);
  out.add("launches", probed->launches).add("tracks", probed->tracks).add("cycles", probed->cycles);
  out.add("cycles_per_ns", report::number(stats::ratio(probed->cycles, probed->ns))).add("lost", probed->lost);
  out.add("probe_cycles", probed->probe_cycles.percentile(50));
  for (const probe_cost& each : costs_of(*probed))
    out.add(each.key, value::map{{"clean", each.amounts.clean}, {"probed", each.amounts.probed}});
  out.add("sites", report::data_of(sites_of(*probed)));
}

void describe_inside(const probe_summary& probed, report::section& into) {
  into.say("");
  into.say(fmt::format("Inside {}: {} launch(es), {} track(s) of {} cycles on average, at {:.2f} GHz",
                       text::for_terminal(probed.kernel->name, 60), text::count(probed.launches),
                       text::count(probed.tracks), text::count(probed.cycles / probed.tracks),
                       stats::ratio(probed.cycles, probed.ns)));
  into.say("  " + probed.kernel->described["mode"].text());
  if (probed.lost > 0) {
    into.say("  " + text::count(probed.lost) +
             " events were lost, so counts and shares are too low. buffer_strategy=flush or accumulate keeps more.");
  }
  if (const auto cost = probed.probe_cycles.percentile(50))
    into.say(fmt::format("  {} cycles are subtracted for each probe.", *cost));
  into.add({.kind = "site",
            .columns = "share|count|cycles each=each|in a track, by warp=warps|by CTA=ctas|site",
            .rows = sites_of(probed)});
  std::vector<probe_cost> costs = costs_of(probed);
  std::erase_if(costs, [](const probe_cost& each) { return !each.amounts.probed; });
  const auto fill = [](const probe_cost& each, report::row& out) {
    out.add("clean", each.amounts.clean ? each.shown(*each.amounts.clean) : value());
    out.add("probed", each.shown(each.amounts.probed.value_or(0))).add("label", each.label);
  };
  into.say("");
  into.add({.columns = "without probes=clean|with=probed|=label", .rows = report::rows_of(costs, fill)});
}

}  // namespace

const std::vector<probe_summary>& probes::summaries(const question& asked) const {
  const auto [entry, is_new] = by_kernel_.try_emplace(asked.kernel);
  if (is_new) entry->second = summarize_probes(asked.all, asked.kernel);
  return entry->second;
}

void probes::describe(const question& asked, report::section& into) const {
  std::vector<const probe_summary*> chosen;
  for (const probe_summary& each : summaries(asked)) {
    if (asked.matches(each.kernel->name)) chosen.push_back(&each);
  }
  report::block table{.key = name, .rows = report::rows_of(chosen, fill_probed)};
  if (asked.kernel.empty()) {
    table.title = "Kernels with probes; see inside one with --kernel";
    table.columns = "launches|tracks|events lost=lost|kernel";
  }
  into.add(table);
  for (const probe_summary* each : chosen)
    asked.kernel.empty() ? into.add({.kind = "site", .rows = sites_of(*each)}) : describe_inside(*each, into);
}

void probes::find(const question& asked, finding_list& out) const {
  for (const probe_summary& probed : summaries(asked)) {
    const kernel_row* kernel = asked.all.of<kernels>().named(probed.kernel->name);
    for (std::size_t at = 0; kernel != nullptr && !kernel->is_of_a_library() && at < probed.sites.size(); ++at) {
      const stream::site_row& site = probed.kernel->sites[at];
      const double share = stats::ratio(probed.sites[at].cycles, probed.cycles);
      // A matmul ought to wait for its tensor cores.
      if (site.kind != "wait" || share < 0.4 || site.name.starts_with("wgmma") || site.name.starts_with("tcgen05"))
        continue;
      const bool is_barrier = site.name.starts_with("bar");
      out.add({"dominant_wait",
               stake_of_wait(asked.all, *kernel, stats::scaled(kernel->advised_ns, share), !is_barrier),
               fmt::format("The warps of {} spend {} of their cycles in {}", kernel->name,
                           text::percent(probed.sites[at].cycles, probed.cycles), site.name),
               is_barrier ? std::string(meaning_of("barrier").remedy) : "Start the copies earlier, with more stages",
               kernel->name, kernel->slowest.path, site.at.line == 0 ? std::nullopt : std::optional(site.at)});
    }
  }
}

}  // namespace kernlight::topics
