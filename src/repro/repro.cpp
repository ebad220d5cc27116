#include "repro/repro.hpp"

#include <fmt/ranges.h>

#include <set>

#include "format/artifacts.hpp"
#include "text/base64.hpp"
#include "text/scan.hpp"
#include "topics/compilations/listing.hpp"
#include "topics/signatures/signature_table.hpp"

namespace kernlight::repro {
namespace {

using format::value;
using stream::call_pointer;

constexpr std::pair<std::string_view, std::string_view> embedded[] = {
#include "repro.inc"
};
constexpr std::string_view script_template = embedded[0].second;

struct chosen_launch {
  std::uint64_t number = 0;
  call_pointer call;
  std::optional<std::uint64_t> median_ns;
};

chosen_launch choose_launch(const topics::summary& summary, const std::string& kernel,
                            std::optional<std::uint64_t> number) {
  topics::signature_table table;
  std::optional<chosen_launch> chosen;
  stream::for_each_run(summary.inputs, kernel, {}, [&](const stream::kernel_run& run) {
    const bool is_kept = run.call && (run.call->flags & format::call::kept) != 0 &&
                         !summary.artifacts.of(format::owner_of_tensors(run.call->encoded_arguments)).empty();
    const bool is_trial = run.call && run.call->is_trial();
    if (!chosen && !is_trial && (number ? *number == table.launches() : is_kept)) chosen = {table.launches(), run.call};
    table.add(run);
  });
  if (table.launches() == 0) {
    throw std::runtime_error(fmt::format("{} was never launched, outside autotuning. Record a run that does.", kernel));
  }
  if (number && !chosen) {
    throw std::runtime_error(
        fmt::format("{} has no launch {}. Choose from 0 to {}.", kernel, *number, table.launches() - 1));
  }
  for (const topics::signature_row* row : table.rows()) {
    if (!chosen && row->call && !row->call->encoded_arguments.empty()) chosen = {row->first_launch, row->call};
  }
  if (!chosen || !chosen->call || chosen->call->encoded_arguments.empty()) {
    throw std::runtime_error(fmt::format(
        "the recording lacks the arguments of that launch of {}. Only Triton's have them; `report --kernel` says more.",
        kernel));
  }
  if (const auto* row = table.row_of(*chosen->call)) chosen->median_ns = row->durations.percentile(50);
  return *chosen;
}

// For each tensor, its contents in Base64, or null.
value contents_of(const topics::summary& summary, const stream::call_row& call, const value& arguments,
                  std::vector<std::string>& warnings) {
  const std::string owner =
      (call.flags & format::call::kept) != 0 ? format::owner_of_tensors(call.encoded_arguments) : "";
  value::list contents;
  std::set<std::string> made_up_indices;
  for (const auto& argument : arguments.members()) {
    format::for_each_tensor(argument.second, [&](const value& tensor) {
      const std::string role = std::to_string(contents.size());
      const auto bytes = summary.artifacts.load(owner, role);
      contents.push_back(bytes ? value(text::base64(*bytes)) : value());
      if (bytes) return;
      if (const auto* row = summary.artifacts.find(owner, role); row != nullptr && !row->missing.empty()) {
        warnings.push_back(fmt::format("the contents of {} were not kept: {}.", argument.first, row->missing));
      }
      if (tensor["dtype"].text().find("int") != std::string::npos) made_up_indices.insert(argument.first);
    });
  }
  if (!made_up_indices.empty()) {
    warnings.push_back(fmt::format(
        "the integer tensors ({}) hold made-up values, 0 and 1. If they are indices or lengths, the kernel does other "
        "work than was recorded. Record with --keep-tensors for the real ones.",
        fmt::join(made_up_indices, ", ")));
  }
  return contents;
}

void find_unmade(const value& whole, std::set<std::string>& kinds) {
  if (whole["type"].text() == "object") kinds.insert(whole["class"].text());
  if (whole["type"].text() == "omitted") kinds.insert("a value that was too large to record");
  if (whole.members().size() == 1 && whole["class"].is<std::string>())
    kinds.insert("the class " + whole["class"].text());
  for (const value& item : whole.items()) find_unmade(item, kinds);
  for (const auto& member : whole.members()) find_unmade(member.second, kinds);
}

// The only text of a recording that becomes code.
std::string definitions_of(const value& functions) {
  std::string code;
  for (const value& function : functions.items()) {
    code += "\n\n@DEFINITIONS.append\ndef _():\n    @_jit_as_recorded\n";
    for (const std::string_view line : text::lines_of(function["source"].text())) {
      code.append(line.empty() ? "" : "    ").append(line).append("\n");
    }
  }
  return code;
}

// With no apostrophe in it, nothing can end the raw string that holds it.
std::string as_literal(const value& data) {
  char* bytes = nullptr;
  std::size_t size = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> memory(open_memstream(&bytes, &size), std::fclose);
  if (!memory) throw std::bad_alloc();
  text::json_writer json(memory.get());
  format::write_json(json, data);
  memory.reset();
  const std::unique_ptr<char, decltype(&std::free)> owner(bytes, std::free);
  std::string literal = "r'''\n";
  for (const char letter : std::string_view(bytes, size)) letter == '\'' ? literal += "\\u0027" : literal += letter;
  return literal + "'''";
}

}  // namespace

reproducer make_reproducer(const topics::summary& summary, const std::string& kernel,
                           std::optional<std::uint64_t> launch) {
  const chosen_launch chosen = choose_launch(summary, kernel, launch);
  const stream::call_row& call = *chosen.call;
  const topics::compilation_row& made = topics::choose_compilation(summary, kernel, call.hash);
  const value functions = format::decode(topics::load_stage(summary, made, "python"));
  const value facts = made.facts(), arguments = call.arguments();

  reproducer out{chosen.number};
  value::list described;
  for (const value& function : functions.items()) {
    value& kept = described.emplace_back();
    for (const auto& [name, member] : function.members()) {
      if (name != "source" && name != "decorators") kept.set(name, member);
    }
  }
  const bool is_imported = facts["imported"] == value(true);
  if (is_imported) {
    out.warnings.emplace_back("TritonParse keeps only the kernel itself. Add any function or constant that it uses.");
  }
  std::set<std::string> unmade;
  find_unmade(arguments, unmade);
  find_unmade(described, unmade);
  if (!unmade.empty())
    out.warnings.push_back(fmt::format("the script cannot make {}. Edit it there.", fmt::join(unmade, ", ")));
  value contents = contents_of(summary, call, arguments, out.warnings);

  const value data = value::map{{"kernel", kernel},
                                {"launch", chosen.number},
                                {"median_ns", chosen.median_ns ? value(*chosen.median_ns) : value()},
                                {"warnings", value::list(out.warnings.begin(), out.warnings.end())},
                                {"grid", value::list(call.grid.begin(), call.grid.end())},
                                {"arguments", arguments},
                                {"options", topics::options_of(facts)},
                                {"parameters", is_imported ? value() : facts["parameters"]},
                                {"functions", std::move(described)},
                                {"contents", std::move(contents)}};
  constexpr std::string_view definitions_mark = "\n# DEFINITIONS\n", data_mark = "\"RECORDED\"";
  const std::string_view rest = text::after(script_template, definitions_mark);
  out.script = fmt::format("{}{}{}{}{}", text::before(script_template, definitions_mark), definitions_of(functions),
                           text::before(rest, data_mark), as_literal(data), text::after(rest, data_mark));
  return out;
}

}  // namespace kernlight::repro
