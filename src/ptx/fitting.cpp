#include "ptx/fitting.hpp"

#include <fmt/format.h>

#include "code/occupancy.hpp"

namespace kernlight::ptx {
namespace {

class fitter {
 public:
  fitter(std::string_view text, const modes::probing& mode, const assembler& tool)
      : text_(text), mode_(mode), tool_(tool) {
    known_.launches_are_fixed = true;
    known_.clean = [this](std::string_view name) { return clean(name); };
  }

  // Each round limits or leaves out at least one more kernel.
  fitted run() {
    for (;;) {
      rewrite made;
      try {
        made = instrument(text_, mode_, known_);
      } catch (const refusal& error) {
        if (error.kernel.empty()) throw;
        known_.left_out[error.kernel] = error.what();
        continue;
      }
      if (made.kernels.empty() && known_.left_out.empty()) return {};
      if (!fits(made)) continue;
      fitted out{std::move(made.text)};
      for (const auto& [name, reason] : known_.left_out)
        out.warnings.push_back(fmt::format("{} is built without probes: {}.", name, reason));
      return out;
    }
  }

 private:
  std::optional<code::resources> clean(std::string_view name) {
    if (clean_cubin_.empty()) clean_cubin_ = tool_.assemble(text_);
    return code::cubin(clean_cubin_).resources_of(name);
  }

  bool fits(const rewrite& made) {
    const std::string bytes = tool_.assemble(made.text);
    const code::cubin probed(bytes);
    const parsed_module whole = parse(text_);
    const auto limits = code::sm_limits::of(whole.architecture);
    bool all_fit = true;
    for (const function& each : whole.functions) {
      const auto is_in = [&](const auto& names) { return std::count(names.begin(), names.end(), each.name) > 0; };
      const bool has_probes = is_in(each.is_entry ? made.kernels : made.functions);
      if (each.is_entry ? !has_probes && made.functions.empty() : !has_probes || !tool_.is_linked_later) continue;
      const auto before = clean(each.name), after = probed.resources_of(each.name);
      if (!before || !after) continue;
      const std::uint64_t threads = std::min(each.most_threads.value_or(1024), limits.largest_block(before->registers));
      if (limits.largest_block(after->registers) >= threads) continue;

      all_fit = false;
      const std::string name(each.name);
      const auto most = static_cast<std::uint32_t>(limits.most_registers(threads));
      const std::string reason = fmt::format(
          "with probes {} needs {} registers, and a block of {} threads allows {}. Give its kernel __launch_bounds__, "
          "or use fewer probes",
          name, after->registers, threads, most);
      if (!each.is_entry || !has_probes) throw refusal(each.line, reason);
      // The linker refuses a kernel whose callee in another file is over its limit.
      if (tool_.is_linked_later || !known_.register_limits.emplace(name, most).second) known_.left_out[name] = reason;
    }
    return all_fit;
  }

  std::string_view text_;
  const modes::probing& mode_;
  const assembler& tool_;
  context known_;
  std::string clean_cubin_;
};

}  // namespace

fitted instrument_to_fit(std::string_view text, const modes::probing& mode, const assembler& tool) try {
  return fitter(text, mode, tool).run();
} catch (const unmatched_scope&) {
  throw;
} catch (const refusal& error) {
  return {with_reason(text, mode, error.what()), {fmt::format("this is built without probes: {}.", error.what())}};
}

}  // namespace kernlight::ptx
