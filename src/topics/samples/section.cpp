#include <fmt/ranges.h>

#include "subprocess/nvdisasm.hpp"
#include "text/figures.hpp"
#include "text/say.hpp"
#include "topics/compilations/listing.hpp"
#include "topics/samples/hot_lines.hpp"

namespace kernlight::topics {
namespace {

// Those with a fifth or more.
std::string main_reasons(const stall_counts& counts) {
  std::vector<std::string> parts;
  for (const auto& [reason, cycles] : counts.ranked()) {
    if (!parts.empty() && cycles < counts.cycles / 5) break;
    parts.push_back(fmt::format("{} {:.0f}%", meaning_of(reason).words, 100 * stats::ratio(cycles, counts.cycles)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

report::row& add_counts(report::row& out, const stall_counts& counts, const stall_counts& whole) {
  const auto share = [&](u64 cycles) {
    return whole.samples < least_samples ? value() : report::number(stats::ratio(cycles, whole.cycles));
  };
  value::map reasons;
  for (const auto& [reason, cycles] : counts.ranked()) reasons.emplace_back(reason, share(cycles));
  return out.add("samples", counts.samples).add("share", share(counts.cycles)).add("reasons", reasons);
}

// One function's samples by their places. Each table is made once, for its row in JSON and for the text.
class sample_tables {
 public:
  sample_tables(const question& asked, const sampled_codes::value_type& sampled)
      : asked_(asked), code_(place_samples(asked.all, sampled)), all_(sampled.second.all) {
    const bool lists_instructions = asked.is_brief && code_.lines.empty() && all_.samples >= least_samples;
    if (asked.shows_sass || lists_instructions) read_sass();
    for (const auto& [place, counts] : code_.lines) {
      report::row& out = add_line(lines_.emplace_back(), place);
      add_counts(out.add("text", code_.source.contains(place) ? code_.source.at(place) : value()), counts, all_);
      out.show("name", fmt::format("{}:{}", place.file, place.line)).show("source", code_.kernel);
      out.show("count", counts.samples).show("details", counts.ranked().front().first);
    }
    for (const auto& [offset, each] : code_.instructions) {
      report::row& out = instructions_.emplace_back().add("offset", offset);
      if (each.place) add_line(out, *each.place);
      if (sass_.contains(offset)) out.add("text", sass_.at(offset).text);
      add_counts(out, each.counts, all_)
          .show("offset", fmt::format("{:04x}", offset))
          .show("cycles", each.counts.cycles);
      out.show("instruction", out["text"].text() + "  <- " + main_reasons(each.counts));
    }
    for (const auto& [path, counts] : code_.scopes) scopes_.push_back(scope_row_of(path, counts));
    for (const auto& [scope, counts] : code_.sampled->by_scope) {
      add_serialized(host_scopes_.emplace_back().add("path", format::list_of(asked.all.paths.steps(scope))), counts,
                     scope == 0 ? "outside any scope" : "in " + asked.all.paths.joined(scope));
    }
    for (const stall_counts& counts : code_.sampled->by_launch) {
      const std::string label = fmt::format("launch {}", launches_.size());
      add_serialized(launches_.emplace_back(), counts, label);
    }
  }

  void add_data(report::row& out) const {
    out.add("compilation", unless_empty(code_.compilation)).add("without_line", code_.without_line.samples);
    for (const auto& [key, rows] : {std::pair{"lines", &lines_},
                                    {"instructions", &instructions_},
                                    {"scopes", &scopes_},
                                    {"host_scopes", &host_scopes_},
                                    {"launches", &launches_}}) {
      out.add(key, report::data_of(report::rows_of(*rows)));
    }
  }

  void describe(report::section& into) {
    into.add({.kind = "line", .rows = report::rows_of(lines_)});
    into.say("");
    into.say(fmt::format("Samples of {}{}: {}, one in {} cycles of each SM", text::for_terminal(code_.kernel, 60),
                         code_.compilation.empty() ? "" : ", compilation " + short_hash(code_.compilation),
                         text::count(all_.samples), fmt::join(code_.sampled->periods, " or ")));
    if (launches_.empty()) {
      into.say(
          "  They belong to this code over the whole recording, not to one launch. For that, use "
          "pcsampling:serialized=true.");
    }
    if (all_.samples < least_samples) {
      return into.say(
          "  warning: these are too few samples for percentages. Run the kernel for longer, or lower the interval.");
    }
    into.say("  In all: " + main_reasons(all_));
    if (!code_.why_no_cubin.empty())
      into.say(fmt::format("  There are no source lines without the cubin: {}.", code_.why_no_cubin));
    code_.lines.empty() ? describe_instructions(into) : describe_source(into);
    if (!scopes_.empty()) {
      if (code_.scopes.contains({})) scopes_.erase(scopes_.begin());
      scopes_.push_back(scope_row_of({}, code_.scopes[{}]));
      into.say("");
      into.add({.columns = "share|margin|samples|scope, from the source=label", .rows = report::rows_of(scopes_)});
    }
    if (launches_.empty()) return;
    const std::size_t beyond = keep_first(launches_, asked_.most(usual_rows));
    launches_.insert(launches_.begin(), host_scopes_.begin(), host_scopes_.end());
    into.say("");
    into.add({.columns = "share|samples|serialized=label", .rows = report::rows_of(launches_), .beyond_top = beyond});
  }

 private:
  void read_sass() try {
    if (code_.cubin.empty()) return;
    for (listed_line& line : list_sass(subprocess::disassemble(code_.cubin), code_.cubin, code_.symbol, code_.ptx))
      sass_[line.number] = std::move(line);
  } catch (const std::runtime_error& error) {
    text::say(std::string("warning: ") + error.what());
  }

  static report::row& add_line(report::row& out, const code::source_line& place) {
    return out.add("file", place.file).add("line", place.line);
  }

  [[nodiscard]] report::row scope_row_of(const std::vector<std::string>& path, const stall_counts& counts) const {
    const double margin = margin_of_error(stats::ratio(counts.cycles, all_.cycles), all_.samples);
    report::row out;
    add_counts(out.add("path", format::list_of(path)).add("margin", report::number(margin)), counts, all_);
    out.show("margin", fmt::format("+-{:.1f}", 100 * margin))
        .show("label", path.empty() ? "(in no scope)" : path.back());
    out.show("depth", path.empty() ? 0 : path.size() - 1);
    return out.show("remark", counts.samples == 0 ? "" : "  <- " + main_reasons(counts));
  }

  void add_serialized(report::row& out, const stall_counts& counts, const std::string& label) const {
    add_counts(out, counts, all_).show("label", label);
    if (counts.samples >= least_samples) out.show("remark", "  <- " + main_reasons(counts));
  }

  void describe_instructions(report::section& into) {
    if (code_.why_no_cubin.empty()) into.say("  It has no line table. If it is your own, build it with -lineinfo.");
    std::ranges::stable_sort(instructions_, {}, [](const report::row& each) { return each["cycles"].count(); });
    std::ranges::reverse(instructions_);
    const std::size_t beyond = keep_first(instructions_, asked_.shows_sass ? SIZE_MAX : asked_.most(usual_rows));
    into.add({.columns = "share|offset|instruction", .rows = report::rows_of(instructions_), .beyond_top = beyond});
  }

  // The lines with samples, and two around each.
  void describe_source(report::section& into) const {
    const auto say = [&](const stall_counts* counts, std::string_view number, std::string line) {
      std::replace(line.begin(), line.end(), '\t', ' ');
      if (line.ends_with('\r')) line.pop_back();
      const bool is_hot = counts != nullptr && counts->cycles >= all_.cycles / 50;
      into.say(fmt::format("  {:>7}  {:>5}  {}{}", counts == nullptr ? "" : text::percent(counts->cycles, all_.cycles),
                           number, line, is_hot ? "    <- " + main_reasons(*counts) : ""));
    };
    std::map<code::source_line, std::vector<const listed_line*>> shown;
    for (const auto& [offset, line] : sass_) {
      if (const code::source_line* place = code::users_line(line.from)) shown[*place].push_back(&line);
    }
    for (const auto& [place, counts] : code_.lines) {
      for (u64 step = 0; step < 5; ++step) {
        if (const code::source_line near{place.file, place.line + step - 2}; step == 2 || code_.source.contains(near))
          shown[near];
      }
    }
    code::source_line previous;
    for (const auto& [place, instructions] : shown) {
      if (place.file != previous.file) {
        into.say(""), into.say("    share   line  " + place.file);
      } else if (place.line > previous.line + 1) {
        into.say("            ...");
      }
      previous = place;
      say(code_.lines.contains(place) ? &code_.lines.at(place) : nullptr, std::to_string(place.line),
          code_.source.contains(place) ? code_.source.at(place) : "");
      for (const listed_line* each : instructions) {
        say(code_.instructions.contains(each->number) ? &code_.instructions.at(each->number).counts : nullptr, "",
            fmt::format("        | {:04x}  {}", each->number, each->text));
      }
    }
    if (code_.without_line.samples > 0) say(&code_.without_line, "", "(code with no line)");
  }

  const question& asked_;
  hot_code code_;
  const stall_counts& all_;
  std::map<u64, listed_line> sass_;
  std::vector<report::row> lines_, instructions_, scopes_, host_scopes_, launches_;
};

}  // namespace

void samples::describe(const question& asked, report::section& into) const {
  std::vector<const sampled_codes::value_type*> chosen = select(asked);
  report::block table{.key = name, .kind = "samples"};
  if (asked.kernel.empty()) {
    table.title = "PC samples; see a kernel's lines with --kernel";
    table.columns = "samples|kernel";
    if (asked.is_brief) table.beyond_top = keep_first(chosen, asked.most(usual_rows));
  }
  std::vector<report::row> rows;
  for (const auto* each : chosen) {
    const stall_counts& all = each->second.all;
    const std::string kernel = stream::demangle(each->first.first);
    report::row& out = rows.emplace_back();
    add_counts(out.add("kernel", kernel).add("periods", format::list_of(each->second.periods)), all, all);
    out.show("name", kernel).show("count", all.samples).show("kernel", text::for_terminal(kernel, 60));
    out.show("remark", "  <- " + (all.samples < least_samples ? "too few samples" : main_reasons(all)));
    if (asked.kernel.empty()) continue;
    sample_tables places(asked, *each);
    places.add_data(out);
    places.describe(into);
  }
  table.rows = report::rows_of(std::move(rows));
  into.blocks.insert(into.blocks.begin(), table);
  if (asked.kernel.empty() || !chosen.empty()) return;
  into.say("");
  into.say(codes.empty() ? "For its hot lines and their stall reasons, record with --mode pcsampling."
                         : "warning: no sample fell in this kernel. Run it for longer, or lower the interval.");
}

}  // namespace kernlight::topics
