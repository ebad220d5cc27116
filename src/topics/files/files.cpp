#include <span>

#include "stream/inputs.hpp"
#include "text/figures.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_files = 16;

value device_data(u64 id, const stream::device_facts& device, const device_usage& usage) {
  report::row out;
  out.add("id", id).add("name", device.name).add("busy_ns", usage.busy_ns).add("idle_ns", usage.idle_ns);
  out.add("busy_is_exact", usage.exact);
  out.add("compute_capability", value::list{device.properties.major, device.properties.minor});
  const auto add_property = [&](const auto& column) {
    const std::string_view name = column.name;
    if (name != "device" && name != "name" && name != "major" && name != "minor") out.add(name, column.held());
  };
  format::device::columns(device.properties, [&](const auto&... columns) { (add_property(columns), ...); });
  return out.data;
}

void add_file_data(const summary& all, std::size_t number, report::row& out) {
  const stream::file_facts& file = all.files[number];
  const format::process& process = file.process;
  out.add("path", file.path).add("format_version", file.version).add("writer", file.writer);
  out.add("bytes", file.bytes).add("chunks", file.chunks).add("command", file.command).add("host", file.host);
  out.add("pid", process.pid).add("rank", process.rank());
  out.add("world_size", process.ranks == 0 ? value() : process.ranks);
  out.add("role", process.role == format::role::unknown ? value() : name_of(process.role));
  out.add("job", file.job == 0 ? value() : fmt::format("{:016x}", file.job));
  out.add("context", name_of(process.context)).add("modes", file.modes);
  out.add("start_unix_ns", process.unix_start).add("duration_ns", file.duration_ns);
  value counts = value::map{{"threads", file.threads},
                            {"scopes", file.scopes},
                            {"launches", file.launches},
                            {"kernels", file.kernels},
                            {"transfers", file.transfers}};
  if (file.samples > 0) counts.set("samples", file.samples);
  value::list described;
  for (const auto& [id, device] : file.devices)
    described.push_back(device_data(id, device, all.of<devices>().usage(number, id)));
  out.add("counts", counts).add("devices", described);
  out.add("warnings", format::list_of(file.warnings)).add("notes", format::list_of(file.notes));
}

void add_heading(const summary& all, std::size_t number, std::vector<std::string>& lines) {
  const stream::file_facts& file = all.files[number];
  if (all.files.size() > most_files && file.warnings.empty()) return;
  lines.push_back(fmt::format("{}: {}, {}{}", file.path, text::for_terminal(file.command, 100),
                              text::duration(file.duration_ns), file.warnings.empty() ? "" : ", INCOMPLETE"));
  for (const std::string& warning : file.warnings) lines.push_back("  warning: " + warning);
  for (const std::string& note : file.notes) lines.push_back("  note: " + note);
  for (const auto& [id, device] : file.devices) {
    const device_usage usage = all.of<devices>().usage(number, id);
    if (usage.busy_ns == 0) continue;
    lines.push_back(
        fmt::format("  GPU {}{}: busy {}{} ({}), idle {}", id, device.name.empty() ? "" : " (" + device.name + ")",
                    usage.exact ? "" : "about ", text::duration(usage.busy_ns),
                    text::percent(usage.busy_ns, usage.busy_ns + usage.idle_ns), text::duration(usage.idle_ns)));
  }
}

void add_details(const summary& all, std::size_t number, std::vector<std::string>& lines) {
  const stream::file_facts& file = all.files[number];
  const format::process& process = file.process;
  const auto line = [&](std::string_view label, std::string_view text) {
    lines.push_back(fmt::format("  {:<9} {}", label, text));
  };
  lines.push_back(file.path);
  line("format",
       fmt::format("version {}, {} in {} chunk(s)", file.version, text::bytes(file.bytes), text::count(file.chunks)));
  line("complete", file.warnings.empty() ? "yes" : "no");
  if (process.start != 0) {
    line("writer", file.writer);
    line("command", file.command);
    line("process", fmt::format("pid {} on {}{}", process.pid, file.host, process.rank() ? ", " + file.label() : ""));
    if (file.job != 0) {
      line("job",
           fmt::format("{:016x}{}, as {}", file.job,
                       process.ranks == 0 ? "" : fmt::format(" of {} ranks", process.ranks), name_of(process.role)));
    }
    line("recorded", text::utc(process.unix_start, "%F %T UTC, for ") + text::duration(file.duration_ns));
    line("context", name_of(process.context));
    if (!file.modes.empty()) line("modes", file.modes);
  }
  for (const auto& [id, device] : file.devices) {
    const format::device& is = device.properties;
    line(fmt::format("GPU {}", id), fmt::format("{}, sm_{}{}, {} SMs, {}, driver for CUDA {}.{}", device.name, is.major,
                                                is.minor, is.multiprocessors, text::bytes(is.memory_bytes),
                                                is.driver_version / 1000, is.driver_version % 1000 / 10));
  }
  line("threads", text::count(file.threads));
  line("scopes", text::count(file.scopes));
  line("launches", text::count(file.launches));
  line("kernels", text::count(file.kernels));
  line("transfers", text::count(file.transfers));
  if (file.tracks > 0) line("tracks", text::count(file.tracks));
  if (file.samples > 0) line("samples", text::count(file.samples));
  line("dropped", text::count(file.dropped));
  for (const std::string& warning : file.warnings) line("warning", warning);
  for (const std::string& note : file.notes) line("note", note);
}

void add_files(const summary& all, decltype(add_heading)* add_lines, report::section& into) {
  into.add("complete", all.complete());
  into.add("dropped", all.dropped());
  if (!all.missing_ranks.empty()) into.say("INCOMPLETE: " + all.describe_missing_ranks());
  for (const std::string& each : describe_left_out(all.left_out())) into.say(each);
  const auto fill = [&all, add_lines](const stream::file_facts& file, report::row& out) {
    add_file_data(all, &file - all.files.data(), out);
    add_lines(all, &file - all.files.data(), out.lines);
  };
  into.add({.key = "files", .rows = report::rows_of(std::span(all.files), fill)});
  into.add({.key = "left_out", .rows = report::rows_of(std::span(all.left_out()), [](auto& file, report::row& out) {
                                 out.add("path", file.path).add("why", file.why);
                               })});
}

}  // namespace

void files::describe(const question& asked, report::section& into) {
  if (const std::size_t count = asked.all.files.size(); count > most_files)
    into.say(text::count(count) + " files; `kernlight info` lists them");
  add_files(asked.all, add_heading, into);
}

report::document files::describe_fully(const summary& all) {
  report::section whole;
  add_files(all, add_details, whole);
  for (const stream::unfinished_launch& each : all.unfinished) whole.say("unfinished: " + all.describe(each));
  for (const std::string& each : missing::list({all})) whole.say("missing: " + each);
  return {{whole}, notices_for({all})};
}

}  // namespace kernlight::topics
