// What kernlight.metrics and the integrations add to recordings.
#include "arguments.hpp"

namespace kernlight::python {

void bind_samples(nb::module_& module) {
  module.def("recording", [] { return runtime->recording(); });
  module.def("scope_depth", [] { return runtime->scope_depth(); });
  module.def("add_sample", [](nb::handle source, nb::handle name, double value, nb::handle metadata) {
    runtime->add_sample(utf8(source.ptr(), "a source's key").view(), utf8(name.ptr(), "a metric's name").view(), value,
                        utf8(metadata.ptr(), "the metadata").view());
  });
  module.def("add_compilation", [](nb::handle name, nb::handle hash, nb::handle language, nb::handle backend,
                                   nb::handle variant, bool cache_hit) {
    const auto text = [](nb::handle object) { return utf8(object.ptr(), "a compilation's description"); };
    runtime->add_compilation({text(name).view(), text(hash).view(), text(language).view(), text(backend).view(),
                              text(variant).view(), cache_hit});
  });
}

}  // namespace kernlight::python
