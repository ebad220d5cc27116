#include "ptx/sites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace kernlight::ptx {
namespace {

using std::size_t;
using std::string_view;

constexpr size_t deepest_scope = 64;

constexpr std::array<string_view, 4> tensor_issues = {"mma", "wmma.mma", "wgmma.mma_async", "tcgen05.mma"};
constexpr std::array<string_view, 2> tensor_waits = {"wgmma.wait_group", "tcgen05.wait"};
constexpr std::array<string_view, 2> mbarrier_waits = {"mbarrier.try_wait", "mbarrier.test_wait"};
constexpr std::array<string_view, 13> other_waits = {"bar.sync",
                                                     "bar.red",
                                                     "bar.cta.sync",
                                                     "bar.cta.red",
                                                     "barrier.sync",
                                                     "barrier.red",
                                                     "barrier.cta.sync",
                                                     "barrier.cta.red",
                                                     "barrier.cluster.wait",
                                                     "cp.async.wait_group",
                                                     "cp.async.wait_all",
                                                     "cp.async.bulk.wait_group",
                                                     "griddepcontrol.wait"};
// Compilers move address arithmetic all the time, and nobody minds.
constexpr std::array<string_view, 21> real_work = {"mul.f32",     "ld.global",   "ld.shared",   "st.global",
                                                   "st.shared",   "cp.async.cg", "cp.async.ca", "cp.async.bulk.tensor",
                                                   "ldmatrix",    "stmatrix",    "mma",         "wgmma.mma_async",
                                                   "tcgen05.mma", "atom",        "red",         "shfl",
                                                   "ex2",         "lg2",         "sqrt",        "rsqrt",
                                                   "fma"};

constexpr std::array<string_view, 22> arithmetic = {"mov", "cvt",  "add",  "sub",  "mul", "mad", "fma", "neg",
                                                    "abs", "min",  "max",  "and",  "or",  "xor", "shl", "shr",
                                                    "bfe", "prmt", "setp", "selp", "ex2", "lg2"};

string_view first_of(const statement& code, const auto& forms) {
  const auto found = std::find_if(forms.begin(), forms.end(), [&](string_view form) { return code.is_a(form); });
  return found == forms.end() ? string_view() : *found;
}

// A marker, or a place that the mode picked.
struct boundary {
  bool enters = false;
  string_view kind;
  std::string name;
  size_t line = 0, source_lines = 0;
};

class placer {
 public:
  placer(const function& code, const std::vector<code::origin>& origins)
      : code_(code.statements), origins_(origins), boundaries_(code_.size()), open_at_(code_.size()) {
    out_.before.resize(code_.size());
    out_.begins_probed_loop.resize(code_.size());
  }

  placement run(const modes::probing& mode) {
    for (size_t at = 0; at < code_.size(); ++at) {
      for (const marker& each : code_[at].markers_before) {
        boundaries_[at].push_back({each.enters, "scope", each.name, each.line, each.source_lines});
      }
    }
    if (mode.snapped) snap_markers();
    if (mode.probes != modes::probe_set::scopes) pick_instructions(mode.probes);
    follow_control();
    find_loops();
    count_moved();
    return std::move(out_);
  }

 private:
  using open_sites = std::vector<size_t>;

  [[nodiscard]] const code::origin& origin_of(size_t line) const {
    return origins_[std::min(line, origins_.size()) - 1];
  }
  // A block's first line may hold only its brace.
  [[nodiscard]] size_t first_line_with_code(size_t at) const {
    size_t line = code_[at].line;
    while (at + 1 < code_.size() && line + 1 < code_[at + 1].line && origin_of(line).empty()) ++line;
    return line;
  }

  [[nodiscard]] std::string place_of(size_t line) const {
    const code::source_line* user = code::users_line(origin_of(line));
    return user == nullptr ? fmt::format("PTX line {}", line) : user->label();
  }

  // ptxas schedules nothing across a reading of the clock, so one amid arithmetic keeps the units of an SM from
  // overlapping. Beside a wait or a tensor-core instruction there is such a break already.
  void snap_markers() {
    const auto is_arithmetic = [&](size_t at) {
      return code_[at].is == statement::kind::instruction && !first_of(code_[at], arithmetic).empty();
    };
    const auto is_break = [&](size_t at) {
      return code_[at].is_a("wgmma") || !first_of(code_[at], tensor_issues).empty() ||
             !first_of(code_[at], other_waits).empty();
    };
    for (size_t at = 0; at < code_.size(); ++at) {
      if (code_[at].markers_before.empty()) continue;
      size_t first = at, last = at;
      while (first > 0 && is_arithmetic(first - 1) && boundaries_[first - 1].empty()) --first;
      while (is_arithmetic(last) && boundaries_[last + 1].empty()) ++last;
      const bool can_go_back = first > 0 && is_break(first - 1), can_go_on = is_break(last);
      const size_t to = can_go_back && (!can_go_on || at - first <= last - at) ? first : can_go_on ? last : at;
      std::swap(boundaries_[at], boundaries_[to]);
    }
  }

  void surround(size_t first, size_t last, string_view kind, string_view form) {
    const size_t line = first_line_with_code(first);
    const std::string name = fmt::format("{} {}", form, place_of(line));
    boundaries_[first].push_back({true, kind, name, line});
    boundaries_[last + 1].insert(boundaries_[last + 1].begin(), {false, kind, name, line});
  }

  void pick_instructions(modes::probe_set wanted) {
    const bool all_waits = wanted == modes::probe_set::waits;
    // The results of tcgen05.mma are waited for at an mbarrier.
    const bool mbarriers =
        all_waits || std::any_of(code_.begin(), code_.end(), [](const auto& each) { return each.is_a("tcgen05.mma"); });
    const auto wait_in = [&](const statement& code) {
      string_view form = first_of(code, tensor_waits);
      if (form.empty() && mbarriers) form = first_of(code, mbarrier_waits);
      return form.empty() && all_waits ? first_of(code, other_waits) : form;
    };
    for (size_t at = 0; at + 1 < code_.size(); ++at) {
      if (const string_view form = wait_in(code_[at]); !form.empty()) {
        surround(at, at, "wait", form);
      } else if (const string_view issue = all_waits ? "" : first_of(code_[at], tensor_issues); !issue.empty()) {
        // One dot becomes dozens of them in a row, which are timed together.
        size_t last = at;
        for (size_t next = at + 1; code_[next].is != statement::kind::label && code_[next].targets.empty() &&
                                   !code_[next].returns() && boundaries_[next].empty() && wait_in(code_[next]).empty();
             ++next) {
          if (!code_[next].is_a(issue)) continue;
          if (origin_of(first_line_with_code(next)) != origin_of(first_line_with_code(at))) break;
          last = next;
        }
        surround(at, last, "mma", issue);
        at = last;
      }
    }
  }

  [[noreturn]] void fail(const boundary& at, string_view problem) const {
    throw unmatched_scope(at.line, fmt::format("the scope \"{}\" at {} {}. Exit each scope once on every path, in the "
                                               "function that entered it",
                                               at.name, place_of(at.line), problem));
  }

  void cross(size_t at, open_sites& open) {
    for (const boundary& each : boundaries_[at]) {
      size_t number = 0;
      if (each.enters) {
        if (open.size() >= deepest_scope) fail(each, "is nested deeper than the limit of 64");
        const std::optional<size_t> parent = open.empty() ? std::nullopt : std::optional(open.back());
        const auto [entry, is_new] = numbers_.try_emplace({parent, each.name}, out_.sites.size());
        if (is_new) {
          const code::source_line* user = code::users_line(origin_of(each.line));
          out_.sites.push_back(
              {std::string(each.kind), each.name, parent, user != nullptr ? *user : code::source_line()});
          entered_by_.push_back(&each);
          last_lines_.push_back(out_.sites.back().at.line + each.source_lines);
        }
        open.push_back(number = entry->second);
      } else {
        const auto found =
            std::find_if(open.rbegin(), open.rend(), [&](size_t site) { return out_.sites[site].name == each.name; });
        if (found == open.rend()) fail(each, "is exited but was not entered");
        number = *found;
        open.erase(std::next(found).base());
        const code::source_line* user = code::users_line(origin_of(each.line));
        if (user != nullptr && user->file == out_.sites[number].at.file) {
          last_lines_[number] = std::max<size_t>(last_lines_[number], user->line);
        }
      }
      out_.before[at].push_back({number, each.enters});
      ++out_.probes;
    }
  }

  void follow_control() {
    std::vector<size_t> due;
    const auto arrive = [&](size_t at, open_sites open) {
      std::optional<open_sites>& known = open_at_[at];
      if (!known) {
        known = std::move(open);
        due.push_back(at);
      } else if (open != *known) {
        const auto [mine, theirs] = std::mismatch(open.begin(), open.end(), known->begin(), known->end());
        fail(*entered_by_[mine != open.end() ? *mine : *theirs],
             "is open on only some of the paths that meet after it");
      }
    };
    open_sites at_start;
    cross(0, at_start);
    arrive(0, at_start);
    while (!due.empty()) {
      const size_t at = due.back();
      due.pop_back();
      open_sites open = open_at_[at].value_or(open_sites());
      if (code_[at].returns() && !open.empty()) fail(*entered_by_[open.back()], "is never exited");
      for (const size_t target : code_[at].targets) {
        if (!only_traps(target)) arrive(target, open);
      }
      if (!code_[at].falls_through()) continue;
      cross(at + 1, open);
      arrive(at + 1, std::move(open));
    }
  }

  // Compilers merge such code, whatever scopes it is reached from.
  [[nodiscard]] bool only_traps(size_t at) const {
    while (code_[at].falls_through() && code_[at].targets.empty() && !code_[at].returns()) ++at;
    return code_[at].never_returns;
  }

  // Every cycle has a backward branch. Its target is marked if a probe lies on a way back to it.
  void find_loops() {
    std::vector<std::vector<size_t>> next(code_.size()), previous(code_.size());
    for (size_t at = 0; at < code_.size(); ++at) {
      next[at] = code_[at].targets;
      if (code_[at].falls_through()) next[at].push_back(at + 1);
      for (const size_t each : next[at]) previous[each].push_back(at);
    }
    const auto reachable = [&](size_t from, const auto& edges) {
      std::vector<bool> seen(code_.size());
      for (std::vector<size_t> due{from}; !due.empty();) {
        const size_t at = due.back();
        due.pop_back();
        if (!seen[at]) due.insert(due.end(), edges[at].begin(), edges[at].end());
        seen[at] = true;
      }
      return seen;
    };
    for (size_t label = 0; label < code_.size() && out_.probes > 0; ++label) {
      if (std::none_of(previous[label].begin(), previous[label].end(), [&](size_t from) { return from >= label; }))
        continue;
      const std::vector<bool> after = reachable(label, next), before = reachable(label, previous);
      for (size_t at = 0; at < code_.size(); ++at) {
        if (after[at] && before[at] && !out_.before[at].empty()) out_.begins_probed_loop[label] = true;
      }
    }
  }

  void count_moved() {
    for (size_t at = 0; at < code_.size(); ++at) {
      const std::optional<open_sites>& open = open_at_[at];
      if (!open || first_of(code_[at], real_work).empty()) continue;
      const code::origin& from = origin_of(first_line_with_code(at));
      for (size_t number = 0; number < out_.sites.size() && !from.empty(); ++number) {
        site& scope = out_.sites[number];
        if (last_lines_[number] <= scope.at.line) continue;
        const bool belongs = std::any_of(from.begin(), from.end(), [&](const code::source_line& each) {
          return each.file == scope.at.file && each.line >= scope.at.line && each.line <= last_lines_[number];
        });
        const bool is_open =
            std::any_of(open->begin(), open->end(), [&](size_t each) { return out_.sites[each].at == scope.at; });
        if (belongs && !is_open) ++scope.moved_out;
        if (!belongs && std::count(open->begin(), open->end(), number) > 0) ++scope.moved_in;
      }
    }
  }

  const std::vector<statement>& code_;
  const std::vector<code::origin>& origins_;
  std::vector<std::vector<boundary>> boundaries_;
  std::vector<std::optional<open_sites>> open_at_;
  std::map<std::pair<std::optional<size_t>, std::string>, size_t> numbers_;
  std::vector<const boundary*> entered_by_;  // for each site, as is the next
  std::vector<size_t> last_lines_;
  placement out_;
};

}  // namespace

placement place_probes(const function& code, const modes::probing& mode, const std::vector<code::origin>& origins) {
  return placer(code, origins).run(mode);
}

}  // namespace kernlight::ptx
