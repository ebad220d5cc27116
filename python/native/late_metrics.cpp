// What kernlight.proton needs for metrics whose values come later than their scopes, and for its phases.
#include <nanobind/stl/array.h>

#include "arguments.hpp"
#include "gil.hpp"

namespace kernlight::python {
namespace {

using packed_place = std::array<std::uint64_t, 4>;

packed_place pack(const record::metric_place& it) {
  return {it.audience, it.where.path, it.where.python_path, it.start};
}

record::metric_place unpack(const packed_place& it) {
  return {record::low(it[0]), {record::low(it[1]), record::low(it[2])}, it[3]};
}

}  // namespace

void bind_late_metrics(nb::module_& module) {
  module.def("place_of_scope", [] { return pack(runtime->notes.place_of_scope()); });
  module.def("place_in_replay",
             [](const packed_place& captured) { return pack(runtime->notes.place_in_replay(unpack(captured))); });
  module.def("begin_operation", [](nb::handle kernel, nb::handle name) {
    return pack(runtime->notes.begin_operation(utf8(kernel.ptr(), "the kernel's name").view(),
                                               utf8(name.ptr(), "the launch's name").view(), {}));
  });
  module.def("end_operation", [] { runtime->notes.end_operation(); });
  module.def("add_metrics", [](const packed_place& place, nb::handle metrics) {
    runtime->notes.add_metrics(unpack(place), metric_values(metrics.ptr()).view());
  });
  module.def("flush", [](bool waits) { return runtime->sessions.flush(waits); }, nb::call_guard<gil_released>());
}

}  // namespace kernlight::python
