#include "topics/compilations/listing.hpp"

#include <fmt/ranges.h>

#include <set>

#include "code/stages.hpp"
#include "text/scan.hpp"

namespace kernlight::topics {

python_source::python_source(const summary& from, const std::string& hash)
    : functions_(format::decode(from.artifacts.load(hash, "python").value_or(""))) {
  for (const value& function : functions_.items()) {
    const auto decorators = text::lines_of(function["decorators"].text());
    const std::string whole = function["decorators"].text() + function["source"].text();
    u64 number = function["line"].count().value_or(1) - decorators.size();
    for (const std::string_view line : text::lines_of(whole)) {
      const code::source_line place{function["file"].text(), number};
      index_[place] = lines_.size();
      lines_.push_back({number++, std::string(line), {place}});
    }
  }
}

const listed_line* python_source::find(const code::source_line& place) const {
  const auto found = index_.find(place);
  return found == index_.end() ? nullptr : &lines_[found->second];
}

std::string load_stage(const summary& from, const compilation_row& made, const std::string& stage) {
  if (auto bytes = from.artifacts.load(made.hash, stage)) return std::move(*bytes);
  std::string stored;
  for (const stream::artifact_row& each : from.artifacts.of(made.hash)) {
    if (each.missing.empty()) stored += (stored.empty() ? "" : ", ") + each.role;
  }
  const stream::artifact_row* row = from.artifacts.find(made.hash, stage);
  const std::string why = row != nullptr   ? (row->missing.empty() ? "that part of the file is damaged" : row->missing)
                          : stored.empty() ? "it has no source. Record again without --no-source"
                                           : "it has only " + stored;
  throw std::runtime_error(fmt::format("the recording lacks the {} of {}: {}.", stage, made.name, why));
}

std::vector<listed_line> list_stage(const std::string& text, std::string_view stage) {
  std::vector<code::origin> origins = stage == "ptx"    ? code::origins_in_ptx(text)
                                      : stage == "llir" ? code::origins_in_llvm(text)
                                                        : code::origins_in_mlir(text);
  std::vector<listed_line> lines;
  for (const std::string_view line : text::lines_of(text)) {
    lines.push_back({lines.size() + 1, std::string(line), std::move(origins[lines.size()])});
  }
  return lines;
}

std::vector<listed_line> list_sass(std::string_view disassembly, const std::string& cubin, const std::string& function,
                                   const std::string& ptx) {
  const code::line_table table = code::origins_in_cubin(cubin, function, ptx);
  std::vector<listed_line> lines;
  bool inside = false;
  for (const std::string_view whole : text::lines_of(disassembly)) {
    const std::string_view line = text::trimmed(whole);
    if (line.starts_with(".section\t") || line.starts_with(".section ")) {
      inside = text::before(text::after(line, ".text."), ",") == function;
    }
    const auto offset = inside && line.starts_with("/*") ? text::leading_number(line.substr(2), 16) : std::nullopt;
    if (offset)
      lines.push_back({*offset, std::string(text::trimmed(text::after(line, "*/"))), origin_at(table, *offset)});
  }
  return lines;
}

const compilation_row& choose_compilation(const summary& from, const std::string& kernel, const std::string& prefix) {
  const kernel_row* launched = from.of<kernels>().named(kernel);
  const auto weight = [&](const compilation_row& row) {
    if (launched == nullptr) return std::pair<u64, u64>();
    const auto found = launched->triton.time_and_count.find(row.hash);
    return found == launched->triton.time_and_count.end() ? std::pair<u64, u64>() : found->second;
  };
  const compilation_row* best = nullptr;
  std::set<std::string> all, matching;
  for (const compilation_row* each : from.of<compilations>().of_kernel(kernel)) {
    const compilation_row& row = *each;
    all.insert(short_hash(row.hash));
    if (!row.hash.starts_with(prefix)) continue;
    matching.insert(row.hash);
    if (best == nullptr || weight(row) >= weight(*best)) best = &row;
  }
  if (all.empty()) {
    throw std::runtime_error(
        fmt::format("the recording has no compilation of {}. Only Triton's and Gluon's kernels have one.", kernel));
  }
  if (best == nullptr || (!prefix.empty() && matching.size() > 1)) {
    throw std::runtime_error(fmt::format("\"{}\" does not name one compilation of {}. Choose from: {}", prefix, kernel,
                                         fmt::join(all, ", ")));
  }
  return *best;
}

}  // namespace kernlight::topics
