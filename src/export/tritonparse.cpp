#include "export/exporters.hpp"
#include "stream/kernel_runs.hpp"
#include "text/figures.hpp"
#include "text/scan.hpp"
#include "topics/compilations/listing.hpp"

namespace kernlight::exporters {
namespace {

using format::u64;
using format::value;

value tensor_for_tritonparse(const value& tensor) {
  const u64 element_size = std::max<u64>(1, tensor["element_size"].count().value_or(1));
  const u64 bytes = tensor["bytes"].count().value_or(0);
  value theirs = value::map{{"type", "tensor"},
                            {"shape", tensor["shape"]},
                            {"dtype", "torch." + tensor["dtype"].text()},
                            {"device", tensor["device"]},
                            {"stride", tensor["strides"]},
                            {"numel", bytes / element_size},
                            {"is_contiguous", tensor["contiguous"]},
                            {"element_size", element_size},
                            {"storage_offset", tensor["storage_offset"]},
                            {"memory_usage", bytes},
                            // Ours, in place of the address.
                            {"alignment", tensor["alignment"]},
                            {"storage", tensor["storage"]}};
  if (const value* address = tensor.find("address")) theirs.set("data_ptr", *address);
  return theirs;
}

value argument_for_tritonparse(const value& ours) {
  const auto plain = [&](const char* type) { return value(value::map{{"type", type}, {"value", ours}}); };
  if (ours.is<bool>()) return plain("bool");
  if (ours.is<double>()) return plain("float");
  if (ours.number()) return plain("int");
  if (ours.is<std::string>()) return plain("str").set("length", u64{text::length(ours.text())});
  const std::string& type = ours["type"].text();
  if (type == "tensor") return tensor_for_tritonparse(ours);
  if (type == "float") return ours;
  if (type == "descriptor") {
    value theirs = value::map{{"type", "TensorDescriptor"}};
    for (const auto& [name, field] : ours["fields"].members()) {
      theirs.set(name, name == "base" ? tensor_for_tritonparse(field) : field);
    }
    return theirs;
  }
  const std::string& whole_name = ours.find("class") != nullptr ? ours["class"].text() : type;
  const std::string name = ours.is_null()           ? "NoneType"
                           : ours.is<value::list>() ? "tuple"
                                                    : whole_name.substr(whole_name.rfind('.') + 1);
  value theirs = value::map{{"type", name}, {"repr", format::describe(ours)}};
  if (ours.is<value::list>()) {
    value::list items;
    for (const value& item : ours.items()) items.push_back(argument_for_tritonparse(item));
    theirs.set("items", std::move(items));
  }
  return theirs;
}

std::string timestamp(u64 unix_ns) {
  return fmt::format("{}.{:06}Z", text::utc(unix_ns, "%FT%T"), unix_ns % 1'000'000'000 / 1000);
}

value event(const char* type, u64 pid, u64 unix_ns, const value& stack) {
  value::list frames;
  for (const value& frame : stack.items()) {
    const value::list& parts = frame.items();
    if (parts.size() == 3)
      frames.emplace_back(value::map{{"line", parts[1]}, {"name", parts[2]}, {"filename", parts[0]}});
  }
  return value::map{{"event_type", type}, {"pid", pid}, {"timestamp", timestamp(unix_ns)}, {"stack", frames}};
}

value times_of(const value& stage_ns) {
  const auto microseconds = [](const value& ns) { return value(ns.count().value_or(0) / 1000); };
  value::list lowering;
  for (const auto& [stage, ns] : stage_ns.members()) {
    if (stage != "front end" && stage != "store") lowering.emplace_back(value::list{stage, microseconds(ns)});
  }
  return value::map{{"ir_initialization", microseconds(stage_ns["front end"])},
                    {"lowering_stages", lowering},
                    {"store_results", microseconds(stage_ns["store"])}};
}

value python_source_of(const value& function) {
  const std::string code = function["decorators"].text() + function["source"].text();
  const u64 first = function["line"].count().value_or(1) - text::lines_of(function["decorators"].text()).size();
  return value::map{{"file_path", function["file"].text()},
                    {"start_line", first},
                    {"end_line", first + text::lines_of(code).size() - 1},
                    {"code", code}};
}

value compilation_event(const topics::summary& from, const topics::compilation_row& row, const value& facts) {
  value metadata = facts["metadata"], paths = value::map(), contents = value::map();
  metadata.set("hash", row.hash).set("name", row.name).set("cache_hit", row.cache_hit());
  if (row.duration) metadata.set("times", times_of(facts["stage_ns"]));
  for (const stream::artifact_row& file : from.artifacts.of(row.hash)) {
    if (file.role == "python" || !file.missing.empty()) continue;
    const std::string name = row.name + "." + file.role;
    paths.set(name, file.path);
    if (file.role != "cubin") contents.set(name, from.artifacts.load(row.hash, file.role).value_or(""));
  }
  value payload = value::map{{"metadata", metadata}, {"file_path", paths}, {"file_content", contents}};
  const topics::python_source source(from, row.hash);
  if (const value::list& functions = source.functions().items(); !functions.empty()) {
    payload.set("python_source", python_source_of(functions[0]));
  }
  // What TritonParse has no place for, so that our import gets it back.
  value extra = value::map{{"language", row.language}, {"origin", row.origin()}, {"functions", source.functions()}};
  for (const char* name : {"registers", "local_bytes", "parameters", "source_key", "inductor", "imported"}) {
    if (const value* known = facts.find(name)) extra.set(name, *known);
  }
  payload.set("kernlight", std::move(extra));
  return event("compilation", row.pid, row.unix_ns, facts["stack"]).set("payload", std::move(payload));
}

value launch_event(const stream::kernel_run& run, value metadata) {
  const stream::call_row& call = *run.call;
  const value ours = call.arguments();
  value arguments = value::map();
  for (const auto& [name, given] : ours.members()) arguments.set(name, argument_for_tritonparse(given));
  value launch = event("launch", run.pid, run.unix_ns, {});
  launch.set("name", run.name).set("function", {}).set("stream", call.stream);
  launch.set("grid", value::list{call.grid[0], call.grid[1], call.grid[2]});
  launch.set("compilation_metadata", std::move(metadata.set("hash", call.hash).set("name", run.name)));
  launch.set("extracted_args", std::move(arguments));
  if (call.is_trial()) launch.set("autotune_launch_type", "benchmark");
  for (const auto& [name, number] : call.metrics.members()) launch.set(name, number);
  return launch;
}

}  // namespace

void to_tritonparse(job& given) {
  const topics::summary& summary = given.all;
  text::json_writer json(given.out, 0);
  std::map<std::string, value> launch_metadata;
  for (const topics::compilation_row& row : summary.of<topics::compilations>().rows) {
    if (row.encoded_facts.empty()) continue;
    const value facts = row.facts();
    format::write_json(json, compilation_event(summary, row, facts));
    for (const char* name :
         {"backend_name", "arch", "num_warps", "num_warps_base", "num_stages", "num_ctas", "shared"}) {
      if (const value* known = facts["metadata"].find(name)) launch_metadata[row.hash].set(name, *known);
    }
  }
  bool any = !launch_metadata.empty();
  stream::for_each_run(summary.inputs, "", given.progress, [&](const stream::kernel_run& run) {
    if (!run.call) return;
    any = true;
    format::write_json(json, launch_event(run, launch_metadata[run.call->hash]));
  });
  if (!any)
    return given.notices.push_back(
        {text::notice::warning, "", "the log is empty, because no Triton kernel was recorded"});
  if (given.notices.empty()) return;
  json.object([&] {
    json.member("event_type", "kernlight_notice");
    write_notices(json, given.notices);
  });
}

}  // namespace kernlight::exporters
