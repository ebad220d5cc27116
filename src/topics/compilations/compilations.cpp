#include "format/value_text.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

std::optional<u64> if_known(u64 duration) { return duration == 0 ? std::nullopt : std::optional(duration); }

void add_triton_facts(const summary& all, const compilation_row& row, const value& facts, report::row& out) {
  value::list changes, stack;
  value::map stages;
  for (const change& each : row.changes)
    changes.emplace_back(value::map{{"what", each.what}, {"name", each.name}, {"from", each.from}, {"to", each.to}});
  for (const value& frame : facts["stack"].items()) {
    if (const value::list& parts = frame.items(); parts.size() == 3)
      stack.emplace_back(value::map{{"file", parts[0]}, {"line", parts[1]}, {"function", parts[2]}});
  }
  for (const stream::artifact_row& file : all.artifacts.of(row.hash))
    stages.emplace_back(
        file.role, file.missing.empty() ? value::map{{"bytes", file.bytes}} : value::map{{"missing", file.missing}});
  out.add("origin", row.origin()).add("duration_ns", row.duration).add("stage_ns", facts["stage_ns"]);
  out.add("target", facts["metadata"]["target"])
      .add("options", options_of(facts))
      .add("parameters", facts["parameters"]);
  out.add("registers", facts["registers"].count()).add("spills", spills_of(facts));
  out.add("shared_bytes", facts["metadata"]["shared"].count()).add("compared_with", unless_empty(row.compared_with));
  out.add("changes", std::move(changes)).add("stack", std::move(stack)).add("stages", std::move(stages));
}

void fill_compilation(const summary& all, const compilation_row* row, report::row& out) {
  out.add("name", row->name).add("hash", row->hash).add("cache_hit", row->cache_hit()).add("language", row->language);
  out.add("backend", row->backend)
      .add("variant", row->variant)
      .add("scope", format::list_of(all.paths.steps(row->scope)));
  if (!row->encoded_facts.empty()) add_triton_facts(all, *row, row->facts(), out);
  const std::string variant = row->compared_with.empty() ? row->variant : "changed " + describe_changes(row->changes);
  const std::string kind = row->language == "triton" ? "" : fmt::format(" ({}, {})", row->language, row->backend);
  out.show("host_ns", row->duration).show("source", row->backend).show("details", variant);
  out.show("cache", row->origin() == "earlier" ? "earlier" : row->cache_hit() ? "hit" : "miss");
  out.show("hash", text::for_terminal(short_hash(row->hash)))
      .show("remark", kind + (variant.empty() ? "" : ": " + variant));
}

report::row_source trials_of(const tuning_row& tuning) {
  return report::rows_of(std::span(tuning.trials), [&tuning](const trial_row& trial, report::row& out) {
    out.add("config", trial.config).add("hash", unless_empty(trial.hash)).add("time_ns", trial.duration);
    out.add("winner", trial.winner).show("winner", trial.winner ? "winner" : "");
    out.show("kind", trial.winner ? "winner" : "trial").show("name", tuning.name).show("source", trial.hash);
    out.show("p50_ns", trial.duration).show("details", describe_members(trial.config));
    out.show("hash", text::for_terminal(short_hash(trial.hash)));
    if (!trial.duration) out.show("time_ns", "not run");
  });
}

}  // namespace

void compilations::read(const format::compilation& made, stream::context& in) {
  format::decode(made.facts);  // so that later readers need not expect a fault
  const stream::file_names& names = in.names;
  rows.push_back({names[made.name].text, names[made.hash].text, names[made.language].text, names[made.backend].text,
                  names[made.variant].text, in.node_of(made.path), made.flags, in.facts.process.pid,
                  in.facts.on_wall_clock(made.time), if_known(made.duration), std::string(made.facts),
                  in.steady.has(made.time)});
}

void compilations::read(const format::trial& trial, stream::context& in) {
  if (latest_tuning_ != trial.tuning) {
    tunings.push_back({in.names[trial.name].text, format::decode(trial.key), (trial.flags & format::trial::cached) != 0,
                       in.steady.has(trial.time)});
    latest_tuning_ = trial.tuning;
  }
  tunings.back().trials.push_back({format::decode(trial.config), in.names[trial.hash].text, if_known(trial.duration),
                                   (trial.flags & format::trial::winner) != 0});
}

void compilations::merge(compilations& part, const stream::placement& at) {
  if (at.file.repeats_compilations) return;
  for (compilation_row& row : part.rows) {
    row.scope = at.nodes.at(row.scope);
    rows.push_back(std::move(row));
  }
  std::ranges::move(part.tunings, std::back_inserter(tunings));
}

void compilations::finish(const summary& /*all*/) {
  explain_recompilations(rows);
  for (const compilation_row& row : rows) {
    if (!row.encoded_facts.empty()) by_kernel_[row.name].push_back(&row);
  }
}

std::span<const compilation_row* const> compilations::of_kernel(const std::string& kernel) const {
  const auto found = by_kernel_.find(kernel);
  return found == by_kernel_.end() ? std::span<const compilation_row* const>() : found->second;
}

void compilations::describe(const question& asked, report::section& into) const {
  std::vector<const compilation_row*> chosen;
  for (const compilation_row& row : rows) {
    if (asked.matches(row.name)) chosen.push_back(&row);
  }
  into.add({name, "compilation", "Compilations",
            "time=host_ns|cache|registers|spills|shared=shared_bytes|hash|kernel=name",
            report::rows_of(chosen, std::bind_front(fill_compilation, std::cref(asked.all)))});
  std::vector<const tuning_row*> tuned;
  for (const tuning_row& each : tunings) {
    if (!asked.matches(each.name)) continue;
    tuned.push_back(&each);
    const std::string key = each.key.members().empty() ? "" : " for " + describe_members(each.key);
    into.add({"", "trial", "Autotuning of " + each.name + key + (each.cached ? ", from its cache" : ""),
              "time=time_ns|=winner|compilation=hash|configuration=details", trials_of(each)});
  }
  const auto fill = [](const tuning_row* each, report::row& out) {
    out.add("name", each->name).add("key", each->key).add("cached", each->cached);
    out.add("configs", report::data_of(trials_of(*each)));
  };
  into.add({.key = "autotunings", .rows = report::rows_of(tuned, fill)});
}

}  // namespace kernlight::topics
