
#include "subprocess/nvdisasm.hpp"
#include "text/say.hpp"
#include "text/scan.hpp"
#include "topics/compilations/listing.hpp"

namespace kernlight::topics {
namespace {

using stage_lines = std::vector<std::pair<std::string, std::vector<listed_line>>>;

std::vector<listed_line> lines_of_stage(const summary& from, const compilation_row& made, const std::string& stage) {
  const std::string bytes = load_stage(from, made, stage == "sass" ? "cubin" : stage);
  if (stage == "python") return python_source(from, made.hash).lines();
  if (stage != "sass") return list_stage(bytes, stage);
  return list_sass(subprocess::disassemble(bytes), bytes, made.name,
                   from.artifacts.load(made.hash, "ptx").value_or(""));
}

// Tabs would be spelled out.
std::string shown(std::string_view line) {
  std::string plain;
  for (const char letter : line) letter == '\t' ? plain += "    " : plain += letter;
  return text::for_terminal(plain);
}

// NUMBER, in the kernel's own file, or FILE:NUMBER, with the end of a file's path.
code::source_line parse_line(const std::string& asked, const python_source& source) {
  const std::size_t colon = asked.rfind(':');
  const auto number = text::whole_number(std::string_view(asked).substr(colon + 1));
  if (!number) throw text::wrong_usage(fmt::format("--line {} names no line. Write 12, or kernels.py:12.", asked));
  if (colon != std::string::npos) return {asked.substr(0, colon), *number};
  return {source.lines().empty() ? "" : source.lines()[0].from[0].file, *number};
}

bool is_line(const code::source_line& place, const code::source_line& asked) {
  return place.line == asked.line && (asked.file.empty() || place.file == asked.file ||
                                      place.file.ends_with("/" + asked.file) || asked.file.ends_with("/" + place.file));
}

void fill_listed(bool is_sass, const code::source_line& asked, const listed_line& line, report::row& out) {
  value::list origin;
  for (const code::source_line& place : line.from)
    origin.emplace_back(value::map{{"file", place.file}, {"line", place.line}});
  out.add(is_sass ? "offset" : "line", line.number).add("text", line.text).add("from", origin);
  const bool is_inlined = !line.from.empty() && !is_line(line.from[0], asked);
  out.lines = {fmt::format("  {:>5}  {}{}", is_sass ? fmt::format("{:04x}", line.number) : std::to_string(line.number),
                           shown(text::trimmed(line.text)), is_inlined ? "    <- " + line.from[0].label() : "")};
}

stage_lines stages_for(const summary& from, const compilation_row& made, const code_request& asked) {
  if (asked.stage == "cubin") throw text::wrong_usage("a cubin has no lines. Ask for --stage sass.");

  stage_lines stages;
  if (!asked.stage.empty() || from.artifacts.of(made.hash).empty()) {
    const std::string stage = asked.stage.empty() ? "source" : asked.stage;
    stages.emplace_back(stage, lines_of_stage(from, made, stage));
  } else {
    for (const stream::artifact_row& file : from.artifacts.of(made.hash)) {
      const std::string stage = file.role == "cubin" ? "sass" : file.role;
      try {
        stages.emplace(stage == "python" ? stages.begin() : stages.end(), stage, lines_of_stage(from, made, stage));
      } catch (const std::runtime_error& error) {
        text::say(std::string("warning: ") + error.what());
      }
    }
  }
  return stages;
}

void keep_line(stage_lines& stages, const code::source_line& line, const python_source& source,
               const std::string& kernel) {
  std::size_t found = 0;
  for (auto& [stage, lines] : stages) {
    std::erase_if(lines, [&](const listed_line& each) {
      return std::none_of(each.from.begin(), each.from.end(), [&](const auto& place) { return is_line(place, line); });
    });
    found += lines.size();
  }
  const bool is_known = std::any_of(source.lines().begin(), source.lines().end(),
                                    [&](const listed_line& each) { return is_line(each.from[0], line); });
  if (found == 0 && !is_known) {
    throw std::runtime_error(
        fmt::format("no code of {} comes from {}. `--stage python` shows its files and lines.", kernel, line.label()));
  }
}

}  // namespace

std::string whole_stage(const question& asked, const code_request& code, bool is_for_terminal) {
  const summary& from = asked.all;
  const std::string& stage = code.stage;
  const compilation_row& made = choose_compilation(from, asked.kernel, code.compilation);
  std::string bytes = load_stage(from, made, stage == "sass" ? "cubin" : stage);
  if (stage == "sass") bytes = subprocess::disassemble(bytes);
  if (stage == "python") {
    bytes.clear();
    const python_source source(from, made.hash);
    for (const format::value& function : source.functions().items()) {
      bytes +=
          fmt::format("{}# {}:{}\n{}{}", bytes.empty() ? "" : "\n\n", text::for_terminal(function["file"].text()),
                      function["line"].count().value_or(0), function["decorators"].text(), function["source"].text());
    }
  }
  if (!is_for_terminal) return bytes;
  if (stage == "cubin") throw text::wrong_usage("a cubin is not text. Write it with -o, or ask for --stage sass.");
  std::string safe;
  for (const std::string_view line : text::lines_of(bytes)) safe += shown(line) + "\n";
  return safe;
}

report::document describe_code(const question& asked, const code_request& code) {
  const compilation_row& made = choose_compilation(asked.all, asked.kernel, code.compilation);
  stage_lines stages = stages_for(asked.all, made, code);
  report::section heading, listing{.name = "stages", .is_object = true};
  heading.add("kernel", made.name);
  heading.add("hash", made.hash);
  code::source_line line;
  if (!code.line.empty()) {
    const python_source source(asked.all, made.hash);
    line = parse_line(code.line, source);
    keep_line(stages, line, source, made.name);
    heading.say(fmt::format("{}, compilation {}: the code from {}", made.name, short_hash(made.hash), line.label()));
  }
  for (auto& [stage, lines] : stages) {
    listing.say("");
    listing.say(fmt::format("{}, {} line(s)", stage, lines.size()));
    listing.add(
        {.key = stage, .rows = report::rows_of(std::move(lines), std::bind_front(fill_listed, stage == "sass", line))});
  }
  return {{heading, listing}, notices_for(asked), 3};
}

}  // namespace kernlight::topics
