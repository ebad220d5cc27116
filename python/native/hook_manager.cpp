// What kernlight/hooks/_launch.py needs from the hook manager. Calls that change it release the GIL: see manager.hpp.
#include <nanobind/stl/optional.h>

#include "arguments.hpp"
#include "python_hook.hpp"

namespace kernlight::python {
namespace {

using which_session = hooks::manager::which_session;

hooks::manager* manager = nullptr;
PyObject *data_attribute = nullptr, *name_field = nullptr, *function_field = nullptr, *stream_field = nullptr;

// Handles are integers in Triton, and may be anything in other callers.
std::uintptr_t address_in(PyObject* handle) {
  if (handle == nullptr || handle == Py_None) return 0;
  if (PyLong_Check(handle)) return PyLong_AsUnsignedLongLongMask(handle);
  const Py_hash_t hash = PyObject_Hash(handle);
  if (hash != -1) return static_cast<std::uintptr_t>(hash);
  PyErr_Clear();
  return reinterpret_cast<std::uintptr_t>(handle);
}

PyObject* after_dispatch() {
  if (deferred_interrupts.empty()) [[likely]]
    Py_RETURN_NONE;
  const auto mine = deferred_interrupts.extract(PyThreadState_Get());
  if (mine.empty()) Py_RETURN_NONE;
  PyErr_SetObject(PyExc_KeyboardInterrupt, mine.mapped().ptr());
  return nullptr;
}

// Reads only what is in the metadata already, so that it stays lazy.
PyObject* enter_launch(PyObject* /*unused*/, PyObject* metadata) {
  return guarded<PyObject*>(nullptr, [&] {
    launch_metadata launch{.python = metadata};
    nb::object name;
    const nb::object data = nb::getattr(metadata, data_attribute, metadata);
    if (PyDict_Check(data.ptr())) {
      name = nb::borrow(PyDict_GetItemWithError(data.ptr(), name_field));
      launch.function = address_in(PyDict_GetItemWithError(data.ptr(), function_field));
      launch.stream = address_in(PyDict_GetItemWithError(data.ptr(), stream_field));
    }
    std::optional<utf8> text;
    if (name && PyUnicode_Check(name.ptr())) launch.name = text.emplace(name.ptr(), "").view();
    manager->enter(launch);
    return after_dispatch();
  });
}

PyObject* exit_launch(PyObject* /*unused*/, PyObject* metadata) {
  return guarded<PyObject*>(nullptr, [&] {
    manager->exit(metadata);
    return after_dispatch();
  });
}

std::string as_text(nb::handle object) { return std::string(utf8(nb::str(object).ptr(), "").view()); }

kernel_handle kernel_from(const nb::tuple& given) {
  kernel_handle kernel{
      address_in(given[0].ptr()), address_in(given[1].ptr()), as_text(given[2]), {}, as_text(given[4])};
  if (nb::isinstance<nb::dict>(given[3])) {
    for (const auto [name, path] : nb::borrow<nb::dict>(given[3])) kernel.metadata_group[as_text(name)] = as_text(path);
  }
  return kernel;
}

void init_handle(nb::handle module, nb::handle function, nb::handle name, nb::handle metadata_group, nb::handle hash) {
  const nb::tuple given = nb::make_tuple(module, function, name, metadata_group, hash);
  const kernel_handle kernel = kernel_from(given);
  const loading_kernel outer = std::exchange(loading, {kernel.function, given.ptr()});
  manager->init_handle(kernel);
  loading = outer;
  raise_deferred_interrupt();
}

nb::object describe(const std::shared_ptr<hook>& held) {
  if (const nb::handle object = object_of(*held)) return nb::borrow(object);
  return nb::module_::import_("kernlight.hooks._launch")
      .attr("CppHook")(reinterpret_cast<std::uintptr_t>(held.get()), held->priority());
}

void without_gil(auto&& change) {
  {
    const gil_released released;
    change();
  }
  raise_deferred_interrupt();
}

// A failure here costs only the late `init_handle`, or Triton's launches, and must not reach the launch.
void call_glue(const char* function, auto... arguments) {
  with_gil([&] {
    try {
      nb::module_::import_("kernlight._triton.chains").attr(function)(arguments...);
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("kernlight's glue to Triton");
    }
  });
}

constexpr hooks::python_services services = {
    .with_gil =
        [](const std::function<void(bool)>& body) {
          interpreter_is_alive ? with_gil([&] { body(true); }) : body(false);
        },
    .retain = [](void* object) { Py_INCREF(static_cast<PyObject*>(object)); },
    .release = [](void* object) { Py_DECREF(static_cast<PyObject*>(object)); },
    .find_kernel = [](std::uintptr_t function) { call_glue("find_kernel", function); },
};

void publish_sessions(event_hook<session>& point, const char* python_name) {
  point.add([python_name](const session& changed) {
    with_gil([&] {
      try {
        const nb::bytes path(changed.path().data(), changed.path().size());
        nb::module_::import_("kernlight.hooks._sessions").attr("announce")(python_name, changed.id(), path);
      } catch (nb::python_error& error) {
        error.discard_as_unraisable("kernlight's session hooks");
      }
    });
  });
}

}  // namespace

void raise_deferred_interrupt() {
  PyObject* none = after_dispatch();
  if (none == nullptr) throw nb::python_error();
  Py_DECREF(none);
}

void bind_hook_manager(nb::module_& module) {
  using namespace nb::literals;
  manager = &runtime->sessions.hook_manager();
  data_attribute = PyUnicode_InternFromString("data");
  name_field = PyUnicode_InternFromString("name");
  function_field = PyUnicode_InternFromString("function");
  stream_field = PyUnicode_InternFromString("stream");
  manager->set_python_services(&services);
  manager->wants_triton.add([](bool wanted) { call_glue("set_joined", wanted); });

  static std::array<PyMethodDef, 3> fast = {{
      {"enter_launch", enter_launch, METH_O, "Tells the active hooks that a launch begins."},
      {"exit_launch", exit_launch, METH_O, "Tells the hooks that entered that it has ended."},
      {},
  }};
  if (PyModule_AddFunctions(module.ptr(), fast.data()) != 0) throw nb::python_error();
  module.def("init_handle", init_handle, "module"_a.none(), "function"_a.none(), "name"_a.none(),
             "metadata_group"_a.none(), "hash"_a.none(), "Tells the active hooks that a kernel was loaded.");
  module.def("remember_kernel", [](const nb::tuple& kernel) { manager->remember(kernel_from(kernel)); });
  module.def("has_triton_hooks", [] { return manager->has_triton_hooks(); });

  module.def(
      "add_hook",
      [](nb::handle object, which_session session) {
        const std::shared_ptr<hook> held = hook_for(object);
        without_gil([&] { runtime->sessions.add_hook(held, session); });
      },
      "hook"_a, "session"_a.none());
  module.def(
      "set_hooks_active",
      [](which_session session, bool active) { without_gil([&] { manager->set_active(session, active); }); },
      "session"_a.none(), "active"_a);
  module.def(
      "remove_hooks", [](which_session session) { without_gil([&] { manager->remove(session); }); },
      "session"_a.none());
  module.def("active_hooks", [] {
    nb::list all;
    for (const auto& held : manager->active_hooks()) all.append(describe(held));
    return all;
  });
  module.def("session_hooks", [] {
    nb::list all;
    for (const auto& [session, hooks] : manager->session_hooks()) {
      for (const auto& [held, active] : hooks) all.append(nb::make_tuple(session, describe(held), active));
    }
    return all;
  });
  module.def("publish_sessions", [] {
    publish_sessions(runtime->sessions.started, "session_start");
    publish_sessions(runtime->sessions.stopped, "session_stop");
  });
}

}  // namespace kernlight::python
