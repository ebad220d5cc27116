#include <fmt/ranges.h>

#include "text/figures.hpp"
#include "text/say.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// Such as "n=512, x=float32[512]". An argument that never varied is left out unless `whole` is set.
std::string describe_signature(const signature_table& table, const signature_row& row, bool whole) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < table.columns().size(); ++at) {
    const column_row& column = table.columns()[at];
    const auto given = row.texts.find(at);
    if (column.merged || (given != row.texts.end() && (whole || column.varied())))
      parts.push_back(column.name + "=" + (column.merged ? "any" : given->second));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

u64 total_of(const signature_table& table) {
  u64 all_ns = 0;
  for (const signature_row* row : table.rows()) all_ns += row->durations.total().value_or(0);
  return all_ns;
}

report::row& add_launches(report::row& out, const launch_times& times, u64 all_ns) {
  out.add("count", times.count).show("share", stats::share(times.durations.total().value_or(0), all_ns));
  return add_times(out, times.durations);
}

const std::string time_columns = "total=total_ns|share|count|p50=p50_ns|p99=p99_ns|max=max_ns|";

void describe_arguments(const signature_table& table, report::section& into) {
  std::size_t width = 0;
  for (const column_row& column : table.columns())
    width = std::max(width, std::min<std::size_t>(column.name.size(), 32));
  if (!table.columns().empty()) into.say(""), into.say("Arguments");
  value::list varied;
  for (const column_row& column : table.columns()) {
    const std::size_t count = column.values.size();
    std::string shown =
        fmt::format("{}{}", fmt::join(column.examples, " | "), count > column.examples.size() ? " | ..." : "");
    if (column.varied()) {
      const auto& fields = column.varied_fields;
      shown = fmt::format("VARIED{}{}, {}{} values: {}", fields.empty() ? "" : " in ", fmt::join(fields, ", "), count,
                          count >= column_row::most_counted ? " or more" : "", shown);
      varied.emplace_back(value::map{{"name", column.name},
                                     {"is_argument", column.is_argument},
                                     {"values", count},
                                     {"examples", format::list_of(column.examples)},
                                     {"fields", format::list_of(fields)},
                                     {"merged", column.merged}});
    }
    into.say(fmt::format("  {:<{}}  {}", text::for_terminal(column.name), width, shown));
  }
  into.add("varied", varied);
}

// Its constants, warps and stages.
std::string describe_settings(const question& asked, const std::string& hash) {
  for (const compilation_row* row : asked.all.of<compilations>().of_kernel(asked.kernel)) {
    if (row->hash != hash) continue;
    const value facts = row->facts(), options = options_of(facts);
    value shown;
    for (const auto& [name, parameter] : facts["parameters"].members()) {
      if (const value* constant = parameter.find("value")) shown.set(name, *constant);
    }
    return describe_members(shown.set("num_warps", options["num_warps"]).set("num_stages", options["num_stages"]));
  }
  return "";
}

report::block variants_of(const signature_table& table, const question& asked) {
  std::vector<std::pair<std::string, variant_row>> rows(table.variants().begin(), table.variants().end());
  std::stable_sort(rows.begin(), rows.end(), [&](const auto& a, const auto& b) {
    return asked.is_brief && a.second.launches.durations.total() > b.second.launches.durations.total();
  });
  const auto fill = [&asked, all_ns = total_of(table)](const auto& each, report::row& out) {
    const auto& [hash, row] = each;
    report::row trials;
    add_launches(out.add("hash", hash), row.launches, all_ns).add("trials", add_launches(trials, row.trials, 0).data);
    out.show("name", asked.kernel).show("source", hash).show("short_hash", text::for_terminal(short_hash(hash)));
    out.show("tried", trials["count"])
        .show("tried_ns", trials["p50_ns"])
        .show("settings", describe_settings(asked, hash));
  };
  return {"variants", "variant", "By compilation",
          time_columns + "trials=tried|their p50=tried_ns|hash=short_hash|compilation=settings",
          report::rows_of(rows, fill)};
}

}  // namespace

report::block signatures::rows_of(const std::shared_ptr<const signature_table>& table, const question& asked) {
  std::vector<const signature_row*> rows = table->rows();
  std::stable_sort(rows.begin(), rows.end(), [&](const signature_row* a, const signature_row* b) {
    if (asked.sort == sort_key::name) return a->texts < b->texts;
    return weigh(a->durations, a->count, asked.sort) > weigh(b->durations, b->count, asked.sort);
  });
  const std::size_t beyond = keep_first(rows, asked.most(usual_rows));
  const auto fill = [table, kernel = asked.kernel, all_ns = total_of(*table)](const signature_row* row,
                                                                              report::row& out) {
    const stream::call_row* call = row->call.get();
    const std::string varied = describe_signature(*table, *row, false), sums = format::describe_metrics(row->metrics);
    add_launches(out, *row, all_ns).add("first_launch", row->first_launch);
    out.add("hash", call != nullptr ? row->hash : value()).add("grid", format::list_of(row->grid));
    out.add("stream", call != nullptr ? call->stream : value());
    out.add("arguments", call != nullptr ? call->arguments() : value());
    out.add("text", describe_signature(*table, *row, true)).add("metrics", report::numbers(row->metrics));
    out.show("name", kernel).show("source", row->hash).show("details", out["text"]).show("metrics", sums);
    out.show("first_launch", std::to_string(row->first_launch)).show("hash", text::for_terminal(short_hash(row->hash)));
    out.show("varied", (varied.empty() ? "-" : varied) + (sums.empty() ? "" : "  [" + sums + "]"));
  };
  return {name,
          "signature",
          "By signature",
          time_columns + "first launch=first_launch|hash|what varied=varied",
          report::rows_of(rows, fill),
          beyond};
}

void signatures::describe(const question& asked, report::section& into) {
  if (asked.kernel.empty() && asked.picks(name)) throw text::wrong_usage("--section signatures needs --kernel.");
  if (asked.kernel.empty()) return;
  const auto table = std::make_shared<signature_table>();
  for_each_run(asked.all.inputs, asked.kernel, asked.progress, [&](const auto& run) { table->add(run); });
  describe_arguments(*table, into);
  into.add(rows_of(table, asked));
  into.add(variants_of(*table, asked));
}

}  // namespace kernlight::topics
