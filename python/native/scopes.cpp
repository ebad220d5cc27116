// `scope`, `cpu_timed_scope` and `state`. They use Python's C API directly, since a `with` block should cost less
// than one call through a binding layer.
#include <array>

#include "arguments.hpp"
#include "format/hash.hpp"
#include "generator_frames.hpp"

namespace kernlight::python {
namespace {

struct scope_object {
  PyObject_HEAD
  PyObject* name;
  PyObject* metrics;
  PyObject* last_task_frame;
  Py_ssize_t open_count;  // one object may be open several times: in recursion, or on several threads
};

scope_object& as_scope(PyObject* self) { return *reinterpret_cast<scope_object*>(self); }

// Returns the task's frame, if it made one.
nb::object enter(lane which, record::owner_id owner, PyObject* name, record::metrics values, record::u32 detail) {
  const utf8 text(name, "the name");
  if (in_generator(PyThreadState_Get()) && enter_in_generator(which, owner, text.view(), values, detail)) [[unlikely]]
    return {};
  if (in_task()) [[unlikely]]
    return enter_in_task(which, owner, text.view(), values, detail);
  runtime->scopes.enter(which, owner, text.view(), values, detail);
  return {};
}

// A subclass with `_add_metrics` is given its metrics once the scope is open.
nb::object own_adder_of(PyObject* scope) {
  static PyObject* const name = PyUnicode_InternFromString("_add_metrics");
  if (PyType_HasFeature(Py_TYPE(scope), Py_TPFLAGS_IMMUTABLETYPE) || as_scope(scope).metrics == Py_None) return {};
  return nb::getattr(scope, name, nb::handle());
}

template <lane Lane, record::u32 Detail>
struct scope_kind {
  static int init(PyObject* self, PyObject* arguments, PyObject* keywords) {
    constexpr bool has_metrics = Lane == lane::scope;
    static std::array<const char*, 3> names = {"name", has_metrics ? "metrics" : nullptr, nullptr};
    PyObject *name = nullptr, *metrics = nullptr;
    if (PyArg_ParseTupleAndKeywords(arguments, keywords, has_metrics ? "U|O:scope" : "U:state",
                                    const_cast<char**>(names.data()), &name, &metrics) == 0) {
      return -1;
    }
    Py_XSETREF(as_scope(self).name, Py_NewRef(name));
    Py_XSETREF(as_scope(self).metrics, Py_XNewRef(metrics));
    return 0;
  }

  // Calling the class. Anything but the usual arguments takes the way through `init`.
  static PyObject* construct(PyObject* type, PyObject* const* arguments, std::size_t flagged_count,
                             PyObject* keywords) {
    const Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    const bool usual =
        keywords == nullptr && (count == 1 || (count == 2 && Lane == lane::scope)) && PyUnicode_Check(arguments[0]);
    if (!usual) [[unlikely]]
      return construct_slowly(type, arguments, count, keywords);
    scope_object* self = PyObject_New(scope_object, reinterpret_cast<PyTypeObject*>(type));
    if (self == nullptr) return nullptr;
    self->name = Py_NewRef(arguments[0]);
    self->metrics = count == 2 ? Py_NewRef(arguments[1]) : nullptr;
    self->last_task_frame = nullptr;
    self->open_count = 0;
    return &self->ob_base;
  }

  static PyObject* construct_slowly(PyObject* type, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
    return guarded<PyObject*>(nullptr, [&] {
      nb::list positional;
      nb::dict named;
      for (Py_ssize_t i = 0; i < count; ++i) positional.append(nb::handle(arguments[i]));
      for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
        named[nb::handle(PyTuple_GET_ITEM(keywords, i))] = nb::handle(arguments[count + i]);
      }
      return PyType_Type.tp_call(type, nb::tuple(positional).ptr(), named.ptr());
    });
  }

  static PyObject* on_enter(PyObject* object, PyObject* /*unused*/) {
    scope_object& self = as_scope(object);
    // If the object is open already, this `with` needs a frame of its own for its exit to close.
    const bool needs_frame = runtime->recording() || self.open_count > 0;
    if (!needs_frame && self.metrics == nullptr) return Py_NewRef(object);
    return guarded<PyObject*>(nullptr, [&] {
      if (self.name == nullptr)
        throw nb::type_error("the scope has no name. Call super().__init__(name) in the subclass.");
      const nb::object adder = self.metrics != nullptr ? own_adder_of(object) : nb::object();
      // Also with no session, so that a wrong type always raises.
      const metric_values values(adder ? nullptr : self.metrics);
      if (needs_frame) {
        nb::object in_task = enter(Lane, reinterpret_cast<record::owner_id>(object), self.name, values.view(), Detail);
        if (in_task) Py_XSETREF(self.last_task_frame, in_task.release().ptr());
        ++self.open_count;
      }
      if (adder && !nb::steal(PyObject_CallOneArg(adder.ptr(), self.metrics))) {
        if (const nb::error_scope kept; needs_frame) Py_XDECREF(on_exit(object, nullptr, 0));
        throw nb::python_error();
      }
      return Py_NewRef(object);
    });
  }

  static PyObject* on_exit(PyObject* object, PyObject* const* /*unused*/, Py_ssize_t /*unused*/) {
    scope_object& self = as_scope(object);
    const auto owner = reinterpret_cast<record::owner_id>(object);
    if (self.open_count == 0) Py_RETURN_NONE;
    return guarded<PyObject*>(nullptr, [&] {
      const auto exit_among = [&](among where) {
        const std::optional<frame> found = find_in_generator(where, Lane, owner);
        if (found) --self.open_count, exit_generator_frame(*found, {});
        return found.has_value();
      };
      if (has_generator_frames && exit_among(among::own_generator)) Py_RETURN_NONE;
      auto* last = reinterpret_cast<task_frame*>(self.last_task_frame);
      task_frame* node = last != nullptr && in_task() ? find_in_task(Lane, owner) : nullptr;
      if (node == nullptr && !runtime->scopes.exit(Lane, owner, {})) {
        // An exit stack may be closed in another generator or task than the one that filled it.
        if (exit_among(among::all_generators)) Py_RETURN_NONE;
        if (last == nullptr || last->closed || self.open_count > 1) Py_RETURN_NONE;
        node = last;
      }
      --self.open_count;
      if (node != nullptr) exit_task_frame(*node, {});
      Py_RETURN_NONE;
    });
  }
};

PyObject* decorate(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return guarded<PyObject*>(nullptr, [&] {
    const nb::object bind = nb::module_::import_("functools").attr("partial");
    const nb::object decorator = bind(nb::module_::import_("kernlight._decorators").attr("decorate"), nb::handle(self));
    return PyObject_Call(decorator.ptr(), arguments, keywords);
  });
}

void destroy(PyObject* object) {
  scope_object& self = as_scope(object);
  Py_XDECREF(self.name);
  Py_XDECREF(self.metrics);
  Py_XDECREF(self.last_task_frame);
  PyTypeObject* type = Py_TYPE(object);
  type->tp_free(object);
  Py_DECREF(type);
}

// A copy is made by `__new__` with this keyword, and so is closed and needs no `__init__` of a subclass.
constexpr const char* copy_keyword = "_copy_of";

PyObject* allocate(PyTypeObject* type, PyObject* /*unused*/, PyObject* keywords) {
  PyObject* made = type->tp_alloc(type, 0);
  PyObject* copied = made == nullptr || keywords == nullptr ? nullptr : PyDict_GetItemString(keywords, copy_keyword);
  if (copied == nullptr) return made;
  PyObject *name = nullptr, *metrics = nullptr;
  if (PyArg_Parse(copied, "(UO)", &name, &metrics) == 0) {
    Py_DECREF(made);
    return nullptr;
  }
  as_scope(made).name = Py_NewRef(name);
  if (metrics != Py_None) as_scope(made).metrics = Py_NewRef(metrics);
  return made;
}

PyObject* arguments_of_copy(PyObject* object, PyObject* /*unused*/) {
  const scope_object& self = as_scope(object);
  if (self.name == nullptr) return Py_BuildValue("(){}");
  return Py_BuildValue("(){s(OO)}", copy_keyword, self.name, self.metrics == nullptr ? Py_None : self.metrics);
}

// Python's own way, which keeps a subclass's attributes. It follows `__getnewargs_ex__` only from protocol 2 on.
PyObject* reduce(PyObject* object, PyObject* /*unused*/) {
  return PyObject_CallMethod(reinterpret_cast<PyObject*>(&PyBaseObject_Type), "__reduce_ex__", "Oi", object, 2);
}

template <auto Member>
PyObject* get(PyObject* self, void* /*unused*/) {
  PyObject* value = as_scope(self).*Member;
  return Py_NewRef(value == nullptr ? Py_None : value);
}

template <lane Lane, record::u32 Detail>
nb::object make_type(const char* name, const char* doc) {
  using kind = scope_kind<Lane, Detail>;
  static std::array<PyMethodDef, 5> methods = {{
      {"__enter__", kind::on_enter, METH_NOARGS, nullptr},
      {"__exit__", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(kind::on_exit)), METH_FASTCALL, nullptr},
      {"__getnewargs_ex__", arguments_of_copy, METH_NOARGS, nullptr},
      {"__reduce_ex__", reduce, METH_O, nullptr},
      {},
  }};
  static std::array<PyGetSetDef, 3> attributes = {{
      {"name", get<&scope_object::name>, nullptr, nullptr, nullptr},
      {Lane == lane::scope ? "metrics" : nullptr, get<&scope_object::metrics>, nullptr, nullptr, nullptr},
      {},
  }};
  std::array<PyType_Slot, 8> slots = {{
      {Py_tp_new, reinterpret_cast<void*>(allocate)},
      {Py_tp_init, reinterpret_cast<void*>(kind::init)},
      {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
      {Py_tp_call, reinterpret_cast<void*>(decorate)},
      {Py_tp_methods, methods.data()},
      {Py_tp_getset, attributes.data()},
      {Py_tp_doc, const_cast<char*>(doc)},
      {},
  }};
  PyType_Spec spec = {name, sizeof(scope_object), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  reinterpret_cast<PyTypeObject*>(type)->tp_vectorcall = kind::construct;
  return nb::steal(type);
}

void exit_by_hand(lane which, nb::handle name, nb::handle metrics) {
  const metric_values values(metrics.ptr());
  const frame* on_thread = runtime->scopes.find_frame(which, record::by_hand);
  task_frame* node = in_task() ? find_in_task(which, record::by_hand) : nullptr;
  if (node != nullptr && on_thread != nullptr && on_thread->start > node->opened.start) node = nullptr;
  const frame* innermost = node != nullptr ? &node->opened : on_thread;
  const std::string expected(name.is_none() ? "" : utf8(name.ptr(), "the name").view());
  // A scope may begin in a generator and end outside, or the other way round. Then its name says which is meant.
  const auto is_meant = [&](const frame* each) {
    return each != nullptr && (expected.empty() || each->name_hash == format::hash(expected));
  };
  std::optional<frame> in_generator = find_in_generator(among::own_generator, which, record::by_hand);
  if (!in_generator && !is_meant(innermost))
    in_generator = find_in_generator(among::all_generators, which, record::by_hand);
  if (in_generator && is_meant(&*in_generator)) return exit_generator_frame(*in_generator, values.view());
  runtime->scopes.check_exit(which, in_generator && innermost == nullptr ? &*in_generator : innermost, expected);
  if (node != nullptr) return exit_task_frame(*node, values.view());
  runtime->scopes.exit(which, record::by_hand, values.view());
}

}  // namespace

void bind_scopes(nb::module_& module) {
  using namespace nb::literals;
  prepare_task_frames();
  module.def("pass_through_names", [names = prepare_generator_frames().release()] { return nb::borrow(names); });
  module.def("follow_greenlets", [](nb::object getcurrent) { current_greenlet = getcurrent.release().ptr(); });
  module.def("context_id", [] { return reinterpret_cast<std::uintptr_t>(PyThreadState_Get()->context); });
  module.attr("scope") =
      make_type<lane::scope, 0>("kernlight.scope",
                                "scope(name, metrics=None)\n--\n\n"
                                "Names the host time and the GPU work of a `with` block or a decorated function.\n\n"
                                "`metrics` maps names to numbers, which are summed, or to text.");
  module.attr("cpu_timed_scope") =
      make_type<lane::scope, record::cpu_timed>("kernlight.cpu_timed_scope",
                                                "cpu_timed_scope(name, metrics=None)\n--\n\nA scope that also records "
                                                "its host time as the metric `cpu_time (ns)`.");
  module.attr("state") = make_type<lane::state, 0>("kernlight.state",
                                                   "state(name)\n--\n\nWhile it is open, the innermost state is the "
                                                   "last step of every launch's path, below all scopes.");

  module.def(
      "enter_scope",
      [](nb::handle name, nb::handle metrics) {
        enter(lane::scope, record::by_hand, name.ptr(), metric_values(metrics.ptr()).view(), 0);
      },
      "name"_a.none(), "metrics"_a = nb::none(), "Opens a scope that `exit_scope` closes in the same thread or task.");
  module.def(
      "exit_scope", [](nb::handle name, nb::handle metrics) { exit_by_hand(lane::scope, name, metrics); },
      "name"_a = nb::none(), "metrics"_a = nb::none(),
      "Closes the innermost scope of `enter_scope`. Raises ValueError if there is none, or if it has another name.");
  module.def(
      "enter_state", [](nb::handle name) { enter(lane::state, record::by_hand, name.ptr(), {}, 0); }, "name"_a.none(),
      "Opens a state that `exit_state` closes.");
  module.def(
      "exit_state", [] { exit_by_hand(lane::state, nb::none(), nb::none()); },
      "Closes the innermost state of `enter_state`. Raises ValueError if there is none.");
}

}  // namespace kernlight::python
