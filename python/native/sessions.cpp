// What kernlight/_sessions.py and the framework glue need from the runtime. Paths cross as bytes.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <kernlight/error.hpp>

#include "arguments.hpp"
#include "python_hook.hpp"
#include "record/run_variables.hpp"
#include "tensor_uses.hpp"

namespace kernlight::python {
namespace {

nb::bytes as_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::tuple start(const nb::bytes& name, const nb::bytes& packed, nb::handle hook_object,
                const std::optional<std::string>& parent_job) {
  const std::shared_ptr<hook> held = hook_object.is_none() ? nullptr : hook_for(hook_object);
  const std::string path(name.c_str(), name.size());
  const options::texts given = options::unpack({packed.c_str(), packed.size()});
  const session started = [&] {
    const gil_released released;
    return runtime->sessions.start(path, given, held, parent_job);
  }();
  raise_deferred_interrupt();
  return nb::make_tuple(started.id(), as_bytes(started.path()));
}

nb::list snapshot(std::uint64_t session, const nb::bytes& name) {
  const std::string path(name.c_str(), name.size());
  const std::vector<std::string> saved = [&] {
    const gil_released released;
    return runtime->sessions.snapshot(session, path);
  }();
  nb::list all;
  for (const std::string& each : saved) all.append(as_bytes(each));
  return all;
}

nb::list sessions() {
  nb::list all;
  for (const detail::session_summary& each : runtime->sessions.list()) {
    all.append(nb::make_tuple(each.id, as_bytes(each.main_path), each.active, as_bytes(each.given), each.job));
  }
  return all;
}

nb::object call_lending_position(const nb::callable& function, const nb::args& arguments, const nb::kwargs& keywords) {
  const bool lends = runtime->recording();
  if (lends && !arguments.empty()) note_losses(arguments[0].ptr());
  if (lends) runtime->scopes.lend_position();
  auto* result =
      guarded<PyObject*>(nullptr, [&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); });
  if (lends) runtime->scopes.take_position_back();
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Unlike a callback of `session_stop` in Python, this does not make sessions end before the interpreter does.
void watch_sessions(nb::handle changed) {
  changed.inc_ref();
  runtime->sessions.changed.add([changed] {
    with_gil([&] {
      try {
        changed();
      } catch (nb::python_error& error) {
        error.discard_as_unraisable("kernlight's glue to a framework");
      }
    });
  });
}

// A message may quote a path, which need not be UTF-8.
void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const file_error& error) {
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code(), message).ptr());
  } catch (const std::invalid_argument& error) {
    PyErr_SetObject(PyExc_ValueError, nb::steal(PyUnicode_DecodeFSDefault(error.what())).ptr());
  }
}

}  // namespace

void bind_sessions(nb::module_& module) {
  using namespace nb::literals;
  using without_gil = nb::call_guard<gil_released>;
  nb::register_exception_translator(translate);
  module.def("start", start, "name"_a, "options"_a, "hook"_a.none(), "parent_job"_a.none());
  module.def("sessions", sessions);
  module.def("options", [] {
    nb::dict is_switch;
    for (const options::option& each : options::all()) is_switch[each.name] = each.value_name == nullptr;
    return is_switch;
  });
  module.def("pack_options", [](const std::vector<std::pair<std::string, std::string>>& given) {
    options::read({given.begin(), given.end()});
    return as_bytes(options::pack({given.begin(), given.end()}));
  });
  module.def("snapshot", snapshot);
  module.def("watch_sessions", watch_sessions);
  module.def("add_note", [](nb::handle text, bool is_gap) {
    runtime->notes.add_note(std::string(utf8(text.ptr(), "a note").view()), is_gap);
  });
  module.def(
      "set_active", [](std::uint64_t session, bool active) { runtime->sessions.set_active(session, active); },
      without_gil());
  module.def("finalize", [](std::uint64_t session) { runtime->sessions.finalize(session); }, without_gil());
  module.def("finalize_at_exit", [] { runtime->sessions.finalize_at_exit(); }, without_gil());
  module.def("follow_signals", [] { runtime->sessions.follow_signals(); });
  module.def("variables_for_children", [] {
    nb::dict all;
    const char* name = record::run_variable::rank_holder;
    if (const char* value = std::getenv(name)) all[nb::bytes(name)] = nb::bytes(value);
    return all;
  });
  module.def("call_lending_position", call_lending_position);
  module.def("yield_gpu_to", [](std::string_view profiler) { runtime->gpu.yield_to(profiler); }, without_gil());
  module.def("set_rival_is_idle", [](bool is_idle) { runtime->gpu.set_rival_is_idle(is_idle); });
  module.def("reclaim_gpu", [] { runtime->gpu.reclaim(); }, without_gil());
}

}  // namespace kernlight::python
