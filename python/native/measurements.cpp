// What kernlight.metrics and the integrations add to recordings.
#include "arguments.hpp"

namespace kernlight::python {

void bind_measurements(nb::module_& module) {
  module.def("recording", [] { return runtime->recording(); });
  module.def("scope_depth", [] { return runtime->scopes.depth(); });
  module.def("add_measurement", [](nb::handle source, nb::handle name, double value, nb::handle metadata) {
    runtime->notes.add_measurement(utf8(source.ptr(), "a source's key").view(),
                                   utf8(name.ptr(), "a metric's name").view(), value,
                                   utf8(metadata.ptr(), "the metadata").view());
  });
}

}  // namespace kernlight::python
