#include "ptx/instrument.hpp"

#include <fmt/ranges.h>

#include <map>

#include "code/stages.hpp"
#include "format/hash.hpp"
#include "format/value_codec.hpp"
#include "ptx/probes.hpp"
#include "ptx/wire.hpp"

namespace kernlight::ptx {
namespace {

using format::value;

bool makes_calls(const function& code) {
  return std::any_of(code.statements.begin(), code.statements.end(),
                     [](const statement& each) { return each.is_a("call") && !each.never_returns; });
}

bool reaches_dynamic_shared(const function& code, const parsed_module& whole) {
  const auto uses_it = [&](const function& each) {
    const auto names = [&](std::string_view name) { return each.body.find(name) != std::string_view::npos; };
    return each.declares_dynamic_shared || names("%dynamic_smem_size") || names("%total_smem_size") ||
           std::any_of(whole.dynamic_shared.begin(), whole.dynamic_shared.end(), names);
  };
  const bool calls = std::any_of(code.statements.begin(), code.statements.end(),
                                 [](const statement& each) { return each.is_a("call"); });
  return uses_it(code) || (calls && std::any_of(whole.functions.begin(), whole.functions.end(),
                                                [&](const function& each) { return !each.is_entry && uses_it(each); }));
}

struct edit {
  std::size_t begin, end;
  std::string text;
};

// Whether control goes from there to a return, and does nothing else on the way.
bool only_returns(const std::vector<statement>& code, const placement& places, std::size_t at) {
  while (code[at].is == statement::kind::label && places.before[at + 1].empty()) ++at;
  return code[at].returns() && code[at].guard.empty();
}

bool is_barrier(const statement& code) {
  constexpr std::array forms = {"bar.sync", "bar.cta.sync", "barrier.sync", "barrier.cta.sync"};
  return std::any_of(forms.begin(), forms.end(), [&](const char* form) { return code.is_a(form); });
}

void add_edits(const modes::probing& mode, const layout& memory, const probed_function& target,
               std::vector<edit>& edits) {
  probe_writer writer(mode, memory, target);
  const std::vector<statement>& code = target.code.statements;
  const auto insert = [&](std::size_t at, const std::string& text) {
    if (!text.empty()) edits.push_back({at, at, "\n" + text});
  };
  insert(target.code.body_begin, writer.at_start());
  for (std::size_t at = 0; at < code.size(); ++at) {
    const statement& here = code[at];
    if (const auto& probes = target.places.before[at]; !probes.empty())
      insert(here.begin, writer.probes(probes, at > 0 && is_barrier(code[at - 1])));
    const bool jumps_to_return = target.code.is_entry && here.targets.size() == 1 && here.is_a("bra") &&
                                 only_returns(code, target.places, here.targets[0]);
    if (here.is == statement::kind::end_of_body) {
      insert(here.begin, writer.at_return(here) + writer.at_end());
    } else if (here.returns() || jumps_to_return) {
      edits.push_back({here.begin, here.end, writer.at_return(here)});
    } else if (here.is_a("call") && !here.never_returns) {
      insert(here.begin, writer.before_call());
      insert(here.end, writer.after_call());
    } else if (target.places.begins_probed_loop[at]) {
      insert(here.end, writer.at_loop_start());
    }
  }
}

void describe_sites(const placement& places, value::list& all) {
  const std::size_t first = all.size();
  for (const site& each : places.sites) {
    all.emplace_back(value::map{{"kind", each.kind},
                                {"name", each.name},
                                {"parent", each.parent ? value(first + *each.parent) : value()},
                                {"file", each.at.file},
                                {"line", each.at.line},
                                {"moved_out", each.moved_out},
                                {"moved_in", each.moved_in}});
  }
}

std::string declare_kernel(std::string_view name, const value& table) {
  const std::string bytes = format::encode(table);
  const std::vector<unsigned char> numbers(bytes.begin(), bytes.end());
  return fmt::format(".weak .const .align 8 .b8 {}{}[{}];\n.weak .global .align 1 .b8 {}{}[{}] = {{{}}};\n",
                     wire::control_prefix, name, sizeof(wire::control), wire::table_prefix, name, bytes.size(),
                     fmt::join(numbers, ","));
}

std::string declare_reason(std::string_view kernel, std::string_view reason) {
  const std::vector<unsigned char> numbers(reason.begin(), reason.end());
  return fmt::format(".weak .global .align 1 .b8 {}{}[{}] = {{{}}};\n", wire::reason_prefix, kernel, reason.size(),
                     fmt::join(numbers, ","));
}

class instrumenter {
 public:
  instrumenter(std::string_view text, const modes::probing& mode, const context& known)
      : text_(text), mode_(mode), known_(known), whole_(parse(text)) {}

  rewrite run() {
    place_all();
    if (kernels_.empty() && known_.left_out.empty())
      return {std::string(text_), {}, known_.triton_shared_bytes.value_or(0)};
    choose_layouts();
    rewrite out{.dynamic_bytes = known_.triton_shared_bytes.value_or(0)};
    std::string declarations = "\n";
    if (known_.triton_shared_bytes && whole_.dynamic_shared.empty()) {
      declarations += fmt::format(".extern .shared .align 16 .b8 {}shared[];\n", wire::symbol_prefix);
    }
    for (const kernel& each : kernels_) {
      declarations += rewrite_kernel(each);
      out.kernels.emplace_back(each.code->name);
      if (each.memory.shared_bytes > 0) out.dynamic_bytes = dynamic_bytes_for(each);
    }
    if (common_) declarations += rewrite_functions(*common_, out.functions);
    for (const auto& [name, reason] : known_.left_out) declarations += declare_reason(name, reason);
    edits_.push_back({whole_.header_end, whole_.header_end, declarations});
    std::stable_sort(edits_.begin(), edits_.end(), [](const edit& a, const edit& b) { return a.begin < b.begin; });
    std::size_t copied = 0;
    for (const edit& each : edits_) {
      out.text.append(text_.substr(copied, each.begin - copied)).append(each.text);
      copied = each.end;
    }
    out.text += text_.substr(copied);
    return out;
  }

  std::string only_reason(std::string_view reason) {
    place_all();
    std::string declarations = "\n";
    for (const kernel& each : kernels_) declarations += declare_reason(each.code->name, reason);
    return std::string(text_).insert(whole_.header_end, declarations);
  }

 private:
  struct kernel {
    const function* code;
    layout_needs needs;
    layout memory;
  };

  void place_all() {
    const std::vector<code::origin> origins = code::origins_in_ptx(text_);
    for (const function& each : whole_.functions) {
      const placement& places = places_[&each] = place_probes(each, mode_, origins);
      most_probes_ = std::max(most_probes_, places.probes);
      if (each.is_entry) continue;
      first_sites_[&each] = function_sites_.size();
      describe_sites(places, function_sites_);
    }
    for (const function& each : whole_.functions) {
      const bool calls = !function_sites_.empty() && makes_calls(each);
      if (!each.is_entry) continue;
      const bool names_dynamic = reaches_dynamic_shared(each, whole_);
      // Whoever calls a function takes on its shared memory, with probes of its own or without.
      callers_name_dynamic_ = callers_name_dynamic_ || (calls && names_dynamic && !known_.triton_shared_bytes);
      if (!mode_.selects(each.name) || known_.left_out.contains(each.name) || (places_[&each].probes == 0 && !calls))
        continue;
      kernels_.push_back(
          {&each,
           {each.line, each.name, whole_.architecture, each.most_threads,
            places_[&each].sites.size() + (calls ? function_sites_.size() : 0), calls ? 0 : places_[&each].probes,
            calls, (known_.clean ? known_.clean(each.name) : std::nullopt).value_or(code::resources()),
            known_.triton_shared_bytes, names_dynamic && !known_.triton_shared_bytes}});
    }
  }

  // A function has one body for all its callers, so they share the layout that suits the neediest.
  void choose_layouts() {
    std::optional<layout_needs> of_callers;
    for (kernel& each : kernels_) {
      if (!each.needs.calls_probed_functions) continue;
      each.needs.probes = most_probes_;
      layout_needs& all = of_callers ? *of_callers : of_callers.emplace(each.needs);
      if (all.most_threads != each.needs.most_threads) all.most_threads.reset();
      all.sites = std::max(all.sites, each.needs.sites);
      all.clean.shared_bytes = std::max(all.clean.shared_bytes, each.needs.clean.shared_bytes);
      all.dynamic_is_unknown = callers_name_dynamic_;
    }
    if (of_callers && callers_name_dynamic_ && known_.launches_are_fixed) {
      throw refusal(of_callers->line,
                    "probes in called functions need static shared memory, and a caller's launch may leave none beside "
                    "its dynamic part. Inline those functions");
    }
    if (of_callers) common_ = choose_layout(mode_, *of_callers);
    for (kernel& each : kernels_) {
      try {
        each.memory = common_ && each.needs.calls_probed_functions ? *common_ : choose_layout(mode_, each.needs);
      } catch (refusal& error) {
        error.kernel = each.code->name;
        throw;
      }
    }
  }

  // Triton's launchers ask for more than 48 KiB only if the dynamic part alone is over that.
  [[nodiscard]] std::uint32_t dynamic_bytes_for(const kernel& each) const {
    const std::uint32_t bytes = shared_offset() + each.memory.shared_bytes;
    const bool needs_asking = bytes + static_bytes_before_dynamic(each.needs.clean) > most_static_bytes;
    return needs_asking ? std::max(bytes, most_static_bytes + 16) : bytes;
  }

  void limit_registers(const function& code) {
    const auto found = known_.register_limits.find(code.name);
    if (found == known_.register_limits.end()) return;
    const std::string_view old = code.register_limit;
    const std::size_t at = old.empty() ? code.body_begin - 1 : static_cast<std::size_t>(old.data() - text_.data());
    edits_.push_back({at, at + old.size(), fmt::format("\n.maxnreg {}\n", found->second)});
  }

  [[nodiscard]] std::uint32_t shared_offset() const { return aligned(known_.triton_shared_bytes.value_or(0), 16); }

  [[nodiscard]] std::string shared_symbol(std::string_view owner) const {
    if (!known_.triton_shared_bytes) return fmt::format("{}shared_{}", wire::symbol_prefix, owner);
    return whole_.dynamic_shared.empty() ? fmt::format("{}shared", wire::symbol_prefix)
                                         : std::string(whole_.dynamic_shared.back());
  }

  [[nodiscard]] std::string declare_static(std::string_view owner, const layout& memory) const {
    if (known_.triton_shared_bytes || memory.shared_bytes == 0) return "";
    return fmt::format(".shared .align 16 .b8 {}[{}];\n", shared_symbol(owner), memory.shared_bytes);
  }

  std::string rewrite_kernel(const kernel& each) {
    const bool calls = each.needs.calls_probed_functions;
    limit_registers(*each.code);
    value::list sites = calls ? function_sites_ : value::list();
    const std::size_t first_site = sites.size();
    describe_sites(places_[each.code], sites);
    const std::string mode = to_string(mode_.for_compiler());
    if (!text_hash_) text_hash_ = format::hash(text_);
    const std::uint64_t id = format::hash(fmt::format("{} {} {}", *text_hash_, mode, each.code->name));
    add_edits(
        mode_, each.memory,
        {*each.code, places_[each.code], first_site, sites.size(), each.needs.probes, id,
         shared_symbol(calls ? "" : each.code->name), shared_offset(), calls, known_.triton_shared_bytes.has_value()},
        edits_);
    const code::resources& clean = each.needs.clean;
    const value table =
        value::map{{"id", id},
                   {"kernel", each.code->name},
                   {"mode", mode},
                   {"capacity", std::uint64_t{each.memory.capacity}},
                   {"is_tritons", known_.triton_shared_bytes.has_value()},
                   {"is_global", each.memory.is_global},
                   {"shared_bytes", std::uint64_t{each.memory.shared_bytes}},
                   {"clean", clean.registers == 0 ? value()
                                                  : value::map{{"registers", std::uint64_t{clean.registers}},
                                                               {"local_bytes", std::uint64_t{clean.local_bytes}}}},
                   {"sites", std::move(sites)}};
    return declare_kernel(each.code->name, table) + (calls ? "" : declare_static(each.code->name, each.memory));
  }

  // One without probes need not be changed: the state stays where its caller put it.
  std::string rewrite_functions(const layout& memory, std::vector<std::string>& names) {
    for (const function& each : whole_.functions) {
      if (each.is_entry || places_[&each].probes == 0) continue;
      names.emplace_back(each.name);
      add_edits(
          mode_, memory,
          {each, places_[&each], first_sites_[&each], 0, most_probes_, 0, shared_symbol(""), shared_offset(), true},
          edits_);
    }
    return declare_static("", memory);
  }

  std::string_view text_;
  const modes::probing& mode_;
  const context& known_;
  parsed_module whole_;
  std::map<const function*, placement> places_;
  std::map<const function*, std::size_t> first_sites_;
  value::list function_sites_;  // they come first in the table of each kernel that makes calls
  std::size_t most_probes_ = 0;
  bool callers_name_dynamic_ = false;
  std::vector<kernel> kernels_;
  std::optional<layout> common_;
  std::optional<std::uint64_t> text_hash_;
  std::vector<edit> edits_;
};

}  // namespace

rewrite instrument(std::string_view text, const modes::probing& mode, const context& known) {
  if (const std::size_t at = text.find(wire::control_prefix); at != std::string_view::npos) {
    throw refusal(1 + static_cast<std::size_t>(std::count(text.begin(), text.begin() + at, '\n')),
                  "this has probes already. Start from the PTX without them");
  }
  return instrumenter(text, mode, known).run();
}

std::string with_reason(std::string_view text, const modes::probing& mode, std::string_view reason) try {
  const context nothing_known;
  return instrumenter(text, mode, nothing_known).only_reason(reason);
} catch (const refusal&) {
  return {};
}

}  // namespace kernlight::ptx
