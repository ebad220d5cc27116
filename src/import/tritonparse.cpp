#include <fmt/format.h>

#include <ctime>
#include <set>

#include "format/hash.hpp"
#include "import/importers.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

using format::value;

constexpr std::size_t longest_line = 256U << 20;

// Some versions write "%f" in place of the fraction.
u64 unix_ns_of(const std::string& timestamp) {
  std::tm parts{};
  const char* rest = strptime(timestamp.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return 0;
  u64 ns = static_cast<u64>(std::max<std::time_t>(0, timegm(&parts))) * 1'000'000'000;
  if (*rest != '.') return ns;
  for (u64 weight = 100'000'000; std::isdigit(static_cast<unsigned char>(*++rest)) != 0; weight /= 10) {
    ns += weight * static_cast<u64>(*rest - '0');
  }
  return ns;
}

// The kernel's function, in the shape that our own recorder gives it. The code may be a whole file.
value function_in(const value& python, const std::string& kernel) {
  const auto lines = text::lines_of(python["code"].text());
  const auto find_def = [&](const std::string& start) {
    return std::find_if(lines.begin(), lines.end(), [&](auto line) { return text::trimmed(line).starts_with(start); });
  };
  auto def = find_def("def " + kernel + "(");
  if (def == lines.end()) def = find_def("def ");
  if (def == lines.end()) return {};
  const std::size_t indent = def->find("def ");
  std::string decorators, source;
  for (auto line = lines.begin(); line != def; ++line) decorators.append(*line).append("\n");
  for (auto line = def; line != lines.end(); ++line) {
    const std::size_t depth = line->find_first_not_of(" \t\r");
    if (line != def && depth <= indent && std::isalpha(static_cast<unsigned char>((*line)[depth])) != 0) break;
    source.append(line->substr(std::min({indent, depth, line->size()}))).append("\n");
  }
  return value::map{{"name", text::before(def->substr(indent + 4), "(")},
                    {"file", python["file_path"].text()},
                    {"line", python["start_line"].count().value_or(1) + static_cast<u64>(def - lines.begin())},
                    {"decorators", decorators},
                    {"source", source},
                    {"kind", decorators.find("gluon.jit") != std::string::npos ? "gluon" : "jit"}};
}

std::vector<std::string> parameter_names(std::string_view source) {
  std::vector<std::string> names;
  int depth = 0;
  bool expects_name = false;
  for (std::size_t at = 0; at < source.size(); ++at) {
    const char letter = source[at];
    if (letter == '#') at = std::min(source.size(), source.find('\n', at));
    if (letter == '(' || letter == '[') expects_name = ++depth == 1;
    if ((letter == ')' || letter == ']') && --depth == 0) break;
    if (letter == ',') expects_name = depth == 1;
    if (!expects_name || (letter != '_' && std::isalpha(static_cast<unsigned char>(letter)) == 0)) continue;
    names.emplace_back(source.substr(at, source.find_first_of(":=,) \t\n", at) - at));
    expects_name = false;
  }
  return names;
}

// The log has constants and attributes by position, and types only in the IR.
value parameters_of(const value& metadata, const std::string& source, std::string_view ir) {
  const std::string_view header = text::before(text::after(ir, "tt.func public "), "\n");
  const std::vector<std::string> names = parameter_names(source);
  value::map parameters;
  for (std::size_t at = 0; at < names.size(); ++at) {
    const std::string position = fmt::format("({},)", at);
    const std::string_view type = text::after(header, "%" + names[at] + ": ");
    value parameter = value::map{{"type", type.substr(0, type.find_first_of(" ,)"))}}, attributes;
    if (const value* constant = metadata["src_constants"].find(position)) parameter.set("value", *constant);
    for (const value& pair : metadata["src_attrs"][position].items()) {
      if (pair.items().size() == 2) attributes.set(pair.items()[0].text(), pair.items()[1]);
    }
    if (!attributes.is_null()) parameter.set("attributes", attributes);
    parameters.emplace_back(names[at], std::move(parameter));
  }
  return parameters;
}

value stage_times_of(const value& times) {
  value stages = value::map();
  const auto add = [&](std::string_view name, const value& microseconds) {
    if (const auto count = microseconds.count()) stages.set(name, *count * 1000);
  };
  add("front end", times["ir_initialization"]);
  for (const value& pair : times["lowering_stages"].items()) {
    if (pair.items().size() == 2) add(pair.items()[0].text(), pair.items()[1]);
  }
  add("store", times["store_results"]);
  return stages;
}

value facts_of(const value& event, const value& function, std::string_view first_ir) {
  static const std::set<std::string_view> not_tritons = {"cache_hit", "times",         "env",
                                                         "src_attrs", "src_constants", "src_cache_key"};
  const value &payload = event["payload"], &given = payload["metadata"];
  value::map metadata;
  for (const auto& member : given.members()) {
    if (!not_tritons.contains(member.first)) metadata.push_back(member);
  }
  value::list stack;
  for (const value& frame : event["stack"].items()) {
    stack.emplace_back(value::list{frame["filename"].text(), frame["line"].count().value_or(0), frame["name"].text()});
  }
  value facts =
      value::map{{"metadata", std::move(metadata)},
                 {"stack", std::move(stack)},
                 {"stage_ns", stage_times_of(given.find("times") != nullptr ? given["times"] : payload["times"])}};
  if (payload.find("kernlight") == nullptr) {
    facts.set("parameters", parameters_of(given, function["source"].text(), first_ir)).set("imported", true);
    facts.set("source_key", fmt::format("{:016x}", format::hash(function["source"].text())));
  }
  for (const auto& [name, known] : payload["kernlight"].members()) {
    if (name != "functions") facts.set(name, known);
  }
  return facts;
}

bool is_trial(const value& launch) {
  if (const value* said = launch.find("autotune_launch_type")) return said->text() == "benchmark";
  const value::list& stack = launch["stack"].items();
  return std::any_of(stack.begin(), stack.end(), [](const value& frame) {
    const std::string &name = frame["name"].text(), &file = frame["filename"].text();
    return (name == "_bench" && file.ends_with("autotuner.py")) || (name == "bench" && file.ends_with("heuristics.py"));
  });
}

class log_import {
 public:
  explicit log_import(builder& out) : out_(out) {}

  void add_line(std::string_view line) {
    // What `tritonparse parse` works out from the other events.
    static const std::set<std::string_view> derived = {"launch_diff",      "ir_analysis", "autotune_analysis",
                                                       "autotune_summary", "roofline",    "kernlight_notice"};
    ++lines_;
    if (text::trimmed(line).empty()) {
      ++blank_;
      return;
    }
    const value event = json::parse(line);
    const std::string& type = event["event_type"].text();
    if (type == "compilation" && event["payload"]["metadata"]["name"].is<std::string>()) {
      add_compilation(event);
    } else if (type == "launch" && event["name"].is<std::string>()) {
      add_launch(event);
    } else if (!event.is<value::map>() || type == "compilation" || type == "launch") {
      if (bad_++ == 0) first_bad_ = lines_;
    } else if (!derived.contains(type)) {
      ++unknown_;
    }
  }

  void finish() {
    if (!began_) time_of({});
    out_.add(format::note{"this is a TritonParse log, which has no GPU times", 0});
    if (blank_ > 0) out_.add(format::note{fmt::format("skipped {} blank line(s)", blank_), 0});
    if (unknown_ > 0) out_.add(format::note{fmt::format("skipped {} unknown event(s)", unknown_), 0});
    if (oversized_ > 0) out_.add(format::loss{"descriptions that are over the limit of 64 KiB", oversized_});
    if (bad_ == 0) return;
    out_.add(format::loss{fmt::format("cut or malformed line(s), from line {}; they were skipped", first_bad_), bad_});
  }

 private:
  u64 time_of(const value& event) {
    const u64 time = unix_ns_of(event["timestamp"].text());
    if (!std::exchange(began_, true)) {
      out_.add(format::process{.pid = event["pid"].count().value_or(0),
                               .start = time,
                               .unix_start = time,
                               .command = "a TritonParse log",
                               .writer = "TritonParse",
                               .flags = format::process::untimed});
    }
    out_.covers(time);
    return time;
  }

  std::string_view if_it_fits(std::string_view encoded) {
    if (encoded.size() <= format::max_text_bytes) return encoded;
    ++oversized_;
    return {};
  }

  void add_compilation(const value& event) {
    const value &payload = event["payload"], &metadata = payload["metadata"], &contents = payload["file_content"];
    const std::string& name = metadata["name"].text();
    const value function = function_in(payload["python_source"], name);
    const value* first_ir = contents.find(name + ".ttir");
    const value facts = facts_of(event, function, (first_ir != nullptr ? *first_ir : contents[name + ".ttgir"]).text());
    const std::string encoded = format::encode(facts);
    const bool is_gluon = facts["language"].text() == "gluon" || function["kind"].text() == "gluon";
    format::compilation made{.time = time_of(event),
                             .name = out_.name(name),
                             .hash = out_.name(metadata["hash"].text()),
                             .language = out_.name(is_gluon ? "gluon" : "triton"),
                             .backend = out_.name(metadata["backend_name"].text()),
                             .facts = if_it_fits(encoded)};
    if (metadata["cache_hit"] == value(true)) made.flags |= format::compilation::cache_hit;
    if (facts["origin"].text() == "worker") made.flags |= format::compilation::by_worker;
    if (facts["origin"].text() == "earlier" || event["is_fake"] == value(true))
      made.flags |= format::compilation::earlier;
    for (const auto& stage : facts["stage_ns"].members()) made.duration += stage.second.count().value_or(0);
    out_.add(made);

    const auto store = [&](std::string_view role, std::string_view path, std::string_view bytes) {
      const bool fits = bytes.size() <= format::max_artifact_bytes;
      out_.add_artifact({made.hash, role, path, 0, 0, fits ? "" : "it is over the limit of 64 MiB"}, bytes);
    };
    for (const auto& [file, content] : contents.members()) {
      const std::string role = file.substr(file.rfind('.') + 1);
      if (role != "json" && role != "source") store(role, payload["file_path"][file].text(), content.text());
    }
    if (const value& ours = payload["kernlight"]["functions"]; !ours.items().empty()) {
      store("python", "", format::encode(ours));
    } else if (!function.is_null()) {
      store("python", "", format::encode(value::list{function}));
    }
  }

  void add_launch(const value& event) {
    const value::map& given = event["extracted_args"].members();
    arguments_.clear();
    // Under a graph's capture it holds only a note.
    if (!given.empty() && given[0].second.is<value::map>()) {
      arguments_.map(given.size());
      for (const auto& [name, argument] : given) {
        arguments_.key(name);
        read_tritonparse_argument(argument, arguments_);
      }
    }
    const bool has_addresses = std::any_of(given.begin(), given.end(), [](const auto& each) {
      return each.second.find("data_ptr") != nullptr || each.second["base"].find("data_ptr") != nullptr;
    });
    const value::list& grid = event["grid"].items();
    const auto size = [&](std::size_t at) { return at < grid.size() ? grid[at].count().value_or(1) : 1; };
    format::launch launch{.id = ++launches_, .time = time_of(event), .name = out_.name(event["name"].text())};
    launch.call = out_.add_call({0, out_.name(event["compilation_metadata"]["hash"].text()),
                                 is_trial(event) ? format::call::trial : 0, size(0), size(1), size(2),
                                 event["stream"].count().value_or(0), if_it_fits(arguments_.view()), "",
                                 has_addresses ? arguments_.addresses() : ""});
    out_.add(launch);
  }

  builder& out_;
  format::value_writer arguments_;
  bool began_ = false;
  u64 lines_ = 0, launches_ = 0, blank_ = 0, unknown_ = 0, bad_ = 0, first_bad_ = 0, oversized_ = 0;
};

}  // namespace

bool is_tritonparse(std::string_view beginning) {
  return text::trimmed(text::after(beginning, "\"event_type\"")).starts_with(':');
}

void import_tritonparse(json::text_stream& text, builder& out) {
  log_import log(out);
  bool skipping = false;
  for (std::size_t searched = 0;;) {
    const std::string_view window = text.window();
    if (const std::size_t end = window.find('\n', searched); end != std::string_view::npos) {
      log.add_line(std::exchange(skipping, false) ? "too long" : window.substr(0, end));
      text.consume(end + 1);
      searched = 0;
      continue;
    }
    skipping = skipping || window.size() > longest_line;
    if (skipping) text.consume(window.size());
    searched = text.window().size();
    if (!text.read_more()) break;
  }
  if (skipping || !text.window().empty()) log.add_line(skipping ? "too long" : text.window());
  log.finish();
}

}  // namespace kernlight::importers
