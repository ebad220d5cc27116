// What the glue tells the recorder of compilations and autotuning.
#include "kernel_facts.hpp"

#include <nanobind/stl/string_view.h>

#include "arguments.hpp"
#include "code/cubin.hpp"
#include "format/limits.hpp"
#include "values.hpp"

namespace kernlight::python {
namespace {

std::string copy_of_text(nb::handle text) { return std::string(utf8(text.ptr(), "a description").view()); }

std::string copy_of_bytes(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

nb::bytes encode(nb::handle document) {
  format::value_writer out;
  value_encoder(out, SIZE_MAX).document(document);
  return nb::bytes(out.view().data(), out.view().size());
}

void add_compilation(nb::handle name, nb::handle hash, nb::handle language, nb::handle backend, nb::handle variant,
                     bool cache_hit, std::string_view origin, std::uint64_t duration_ns, nb::handle facts,
                     nb::handle artifacts) {
  using format::compilation;
  const std::uint64_t flags = (cache_hit ? compilation::cache_hit : 0) |
                              (origin == "earlier" ? compilation::earlier : 0) |
                              (origin == "worker" ? compilation::by_worker : 0);
  runtime->notes.add_compilation({copy_of_text(name), copy_of_text(hash), copy_of_text(language), copy_of_text(backend),
                                  copy_of_text(variant), flags, duration_ns, copy_of_bytes(facts),
                                  artifacts_from(artifacts)});
}

void add_tuning(nb::handle name, nb::handle key, const nb::list& trials, std::size_t winner, bool cached) {
  record::tuning_facts tuning{copy_of_text(name), copy_of_bytes(key), {}};
  for (const nb::handle each : trials) {
    const std::uint64_t flags =
        (tuning.trials.size() == winner ? format::trial::winner : 0) | (cached ? format::trial::cached : 0);
    tuning.trials.push_back({copy_of_bytes(each[0]), copy_of_text(each[1]), nb::cast<std::uint64_t>(each[2]), flags});
  }
  runtime->notes.add_tuning(std::move(tuning));
}

nb::object cubin_resources(const nb::bytes& bytes, std::string_view function) {
  try {
    const auto found = code::cubin({bytes.c_str(), bytes.size()}).resources_of(function);
    return found ? nb::object(nb::make_tuple(found->registers, found->local_bytes)) : nb::none();
  } catch (const code::bad_cubin&) {
    return nb::none();
  }
}

nb::list tensor_keepers(std::string_view kernel) {
  nb::list all;
  for (const detail::session_summary& each : runtime->sessions.list()) {
    if (each.active && each.options.kernel == kernel) all.append(nb::make_tuple(each.id, each.options.launch));
  }
  return all;
}

}  // namespace

std::vector<record::artifact_facts> artifacts_from(nb::handle tuples) {
  std::vector<record::artifact_facts> all;
  for (const nb::handle each : tuples) {
    record::artifact_facts& made =
        all.emplace_back(record::artifact_facts{copy_of_text(each[0]), copy_of_text(each[1])});
    const nb::object content = each[2];
    PyBytes_Check(content.ptr()) ? made.bytes = copy_of_bytes(content) : made.missing = copy_of_text(content);
  }
  return all;
}

void bind_kernel_facts(nb::module_& module) {
  using namespace nb::literals;
  module.def("artifact_limit", [] { return format::max_artifact_bytes; });
  module.def("launch_metadata_state", [] { return format::launch_metadata_state; });
  module.def("audience", [] { return runtime->audience(); });
  module.def("wants_source", [] { return (runtime->notes.wanted_details & options::source) != 0; });
  module.def("capturing", [] { return runtime->gpu.capturing(); });
  module.def("tensor_keepers", tensor_keepers);
  module.def("cubin_resources", cubin_resources);
  module.def("encode", encode, nb::arg().none());
  module.def("add_compilation", add_compilation, "name"_a, "hash"_a, "language"_a, "backend"_a, "variant"_a = "",
             "cache_hit"_a = false, "origin"_a = "", "duration_ns"_a = 0, "facts"_a = nb::bytes(""),
             "artifacts"_a = nb::tuple());
  module.def("add_tuning", add_tuning);
}

}  // namespace kernlight::python
