#include "topics/samples/hot_lines.hpp"

#include "code/source_scopes.hpp"
#include "code/stages.hpp"
#include "code/waits.hpp"
#include "format/artifacts.hpp"
#include "text/scan.hpp"
#include "topics/compilations/listing.hpp"

namespace kernlight::topics {
namespace {

using code::machine_code;

class sample_placer {
 public:
  sample_placer(const summary& from, hot_code& out) : from_(from), out_(out) {}

  void read_code(const std::string& owner) {
    out_.cubin = from_.artifacts.load(owner, "cubin").value_or("");
    machine_code_ = machine_code(out_.cubin, out_.symbol);
    if (machine_code_.empty()) {
      const stream::artifact_row* row = from_.artifacts.find(owner, "cubin");
      out_.why_no_cubin = row != nullptr && !row->missing.empty() ? row->missing : "that part of the file is damaged";
      return;
    }
    read_compilation();
    try {
      table_ = code::origins_in_cubin(out_.cubin, out_.symbol, out_.ptx);
    } catch (const code::bad_cubin& error) {
      out_.why_no_cubin = error.what();
    }
    if (const code::source_line* entry = code::users_line(origin_at(table_, 0))) out_.entry = *entry;
    std::set<std::string> files;
    for (const auto& [offset, origin] : table_) {
      for (const code::source_line& place : origin) files.insert(place.file);
    }
    for (const std::string& file : files) {
      if (const auto text = from_.artifacts.load(owner, format::role_of_source(file)))
        add_source(file, 1, *text, code::scopes_in_cuda(*text));
    }
  }

  void place(u64 offset, const stall_counts& counts) {
    const code::source_line* own = code::users_line(origin_at(table_, offset));
    out_.instructions[offset] = {counts, own == nullptr ? std::nullopt : std::optional(*own)};
    u64 cycles_before = 0, samples_before = 0;
    for (const auto& [reason, cycles] : counts.reasons) {
      cycles_before += cycles;
      const u64 so_far = stats::scaled(counts.samples, stats::ratio(cycles_before, counts.cycles));
      const u64 samples = so_far - std::exchange(samples_before, so_far);
      const u64 waits_at = reason == "barrier" ? code::awaited_barrier(machine_code_, offset).value_or(offset) : offset;
      const u64 cause =
          reason == "long_scoreboard" ? code::awaited_load(machine_code_, offset).value_or(offset) : waits_at;
      const code::source_line* line = code::users_line(origin_at(table_, cause));
      (line == nullptr ? out_.without_line : out_.lines[*line]).add(reason, samples, cycles);
      if (scopes_.empty()) continue;
      // As with probes, a scope has the time that is spent within it, whatever that is waiting for.
      std::vector<std::string> path = scopes_around(origin_at(table_, waits_at));
      do {
        out_.scopes[path].add(reason, samples, cycles);
        if (!path.empty()) path.pop_back();
      } while (!path.empty());
    }
  }

  // A file may have scopes only in other kernels.
  void finish() {
    if (out_.scopes.size() == 1 && out_.scopes.begin()->first.empty()) out_.scopes.clear();
  }

 private:
  void read_compilation() {
    std::set<std::string> tried;
    for (const compilation_row* each : from_.of<compilations>().of_kernel(out_.symbol)) {
      const compilation_row& row = *each;
      if (!tried.insert(row.hash).second) continue;
      const std::string cubin = from_.artifacts.load(row.hash, "cubin").value_or("");
      if (machine_code(cubin, out_.symbol) != machine_code_) continue;
      out_.compilation = row.hash;
      out_.ptx = from_.artifacts.load(row.hash, "ptx").value_or("");
      const python_source source(from_, row.hash);
      for (const value& function : source.functions().items()) {
        const std::string& text = function["source"].text();
        add_source(function["file"].text(), function["line"].count().value_or(1), text, code::scopes_in_python(text));
      }
      return;
    }
  }

  void add_source(const std::string& file, u64 first_line, std::string_view text,
                  const std::vector<code::source_scope>& scopes) {
    u64 number = first_line;
    for (const std::string_view line : text::lines_of(text)) out_.source[{file, number++}] = line;
    for (const auto& [name, first, last] : scopes)
      scopes_[file].push_back({name, first + first_line - 1, last + first_line - 1});
  }

  [[nodiscard]] std::vector<std::string> scopes_around(const code::origin& from) const {
    std::vector<std::string> path;
    for (auto place = from.rbegin(); place != from.rend(); ++place) {
      const auto in_file = scopes_.find(place->file);
      if (in_file == scopes_.end()) continue;
      for (const code::source_scope& each : in_file->second) {
        if (each.first_line <= place->line && place->line <= each.last_line && path.size() < code::deepest_origin)
          path.push_back(each.name);
      }
    }
    return path;
  }

  const summary& from_;
  hot_code& out_;
  std::string_view machine_code_;
  code::line_table table_;
  std::map<std::string, std::vector<code::source_scope>> scopes_;
};

}  // namespace

hot_code place_samples(const summary& from, const sampled_codes::value_type& sampled) {
  const auto& [symbol, cubin] = sampled.first;
  hot_code out{.kernel = stream::demangle(symbol), .symbol = symbol, .sampled = &sampled.second};
  sample_placer placer(from, out);
  placer.read_code(format::owner_of_cubin(cubin));
  for (const auto& [offset, counts] : sampled.second.by_offset) placer.place(offset, counts);
  placer.finish();
  return out;
}

sampled_lines lines_of(const summary& from, const std::string& kernel) {
  const sampled_codes::value_type* most = nullptr;
  for (const auto& each : from.of<samples>().codes) {
    if ((most == nullptr || each.second.all.cycles > most->second.all.cycles) &&
        stream::demangle(each.first.first) == kernel)
      most = &each;
  }
  if (most == nullptr || most->second.all.samples < least_samples) return {};
  const hot_code code = place_samples(from, *most);
  if (code.lines.empty()) return {};
  const auto hottest = std::ranges::max_element(code.lines, {}, [](const auto& each) { return each.second.cycles; });
  return {code.entry, hottest->first};
}

}  // namespace kernlight::topics
