// What kernlight.mode and the glue for probes need.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "code/occupancy.hpp"
#include "gil.hpp"
#include "ptx/instrument.hpp"

namespace kernlight::python {
namespace {

modes::probing probing_from(const std::string& text) { return std::get<modes::probing>(modes::parse(text)); }

// Returns the text and the new size of shared memory, or None if there is nothing to probe.
nb::object instrument(const std::string& text, const std::string& mode, std::uint32_t shared_bytes,
                      const nb::callable& assemble_clean) {
  const ptx::context known{[&](std::string_view kernel) {
                             const auto cubin = nb::cast<nb::bytes>(assemble_clean());
                             return code::cubin({cubin.c_str(), cubin.size()}).resources_of(kernel);
                           },
                           shared_bytes};
  try {
    const ptx::rewrite made = ptx::instrument(text, probing_from(mode), known);
    return made.kernels.empty() ? nb::none() : nb::object(nb::make_tuple(made.text, made.dynamic_bytes));
  } catch (const ptx::refusal& error) {
    const bool is_unmatched = dynamic_cast<const ptx::unmatched_scope*>(&error) != nullptr;
    PyErr_SetObject(is_unmatched ? PyExc_SyntaxError : PyExc_NotImplementedError,
                    nb::steal(PyUnicode_DecodeFSDefault(error.what())).ptr());
    throw nb::python_error();
  }
}

std::uint64_t largest_block(const nb::bytes& cubin, const std::string& kernel) {
  const auto found = code::cubin({cubin.c_str(), cubin.size()}).resources_of(kernel);
  return code::sm_limits().largest_block(found ? found->registers : 0);
}

std::optional<std::string> probe_mode() {
  for (const detail::session_summary& each : runtime->sessions.list()) {
    if (const auto& mode = each.options.modes.probes; each.active && mode) return to_string(*mode);
  }
  return std::nullopt;
}

void wake_probes(std::uintptr_t function, const std::string& name, std::uintptr_t stream) {
  const gil_released released;
  runtime->gpu.wake_probes(function, name.c_str(), stream);
}

}  // namespace

void bind_modes(nb::module_& module) {
  module.def("canonical_mode", [](const std::string& text) { return to_string(modes::parse(text)); });
  module.def("mode_warnings", [](const std::string& text) { return warnings_of(modes::parse(text)); });
  module.def("mode_for_compiler", [](const std::string& text) { return to_string(probing_from(text).for_compiler()); });
  module.def("probe_mode", probe_mode);
  module.def("instrument", instrument);
  module.def("largest_block", largest_block);
  module.def("wake_probes", wake_probes);
}

}  // namespace kernlight::python
