#include "python_hook.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <unordered_map>

#include "arguments.hpp"

namespace kernlight::python {
namespace {

// Under the GIL.
auto& adapters = *new std::unordered_map<PyObject*, std::weak_ptr<hook>>;

// Prints the traceback, and throws the one line that the manager reports.
[[noreturn]] void fail_with(nb::handle object, nb::python_error& error) {
  const nb::object describe = nb::module_::import_("kernlight.hooks._launch").attr("show_failure");
  throw std::runtime_error(nb::cast<std::string>(describe(object, error.value())));
}

class adapter : public hook {
 public:
  explicit adapter(nb::handle object) : hook(nb::cast<int>(object.attr("priority"))), object_(object.inc_ref().ptr()) {}
  ~adapter() override {
    with_gil([&] {
      if (const auto found = adapters.find(object_); found != adapters.end() && found->second.expired())
        adapters.erase(found);
      Py_DECREF(object_);
    });
  }

 protected:
  [[nodiscard]] nb::handle object() const { return object_; }

  void run(auto&& body) {
    with_gil([&] { run_holding_gil(body); });
  }

  void run_holding_gil(auto&& body) {
    try {
      body();
    } catch (abi::__forced_unwind&) {
      wait_for_the_end();
    } catch (nb::python_error& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) fail_with(object_, error);
      deferred_interrupts[PyThreadState_Get()] = nb::borrow(error.value());
    }
  }

 private:
  PyObject* object_;
};

// A method that is looked up once. Calls from C cost more than Python's own, so they take the shortest way.
class launch_method {
 public:
  launch_method(nb::handle object, const char* name) : method_(object.attr(name)) {
    if (!PyMethod_Check(method_.ptr())) return;
    function_ = PyMethod_GET_FUNCTION(method_.ptr());
    self_ = PyMethod_GET_SELF(method_.ptr());
    call_ = PyVectorcall_Function(function_);
  }

  void operator()(PyObject* metadata) const {
    const std::array<PyObject*, 2> arguments = {self_, metadata};
    PyObject* result = call_ != nullptr ? call_(function_, arguments.data(), 2, nullptr)
                                        : PyObject_CallOneArg(method_.ptr(), metadata);
    if (result == nullptr) throw nb::python_error();
    Py_DECREF(result);
  }

 private:
  nb::object method_;
  PyObject *function_ = nullptr, *self_ = nullptr;
  vectorcallfunc call_ = nullptr;
};

class python_hook final : public adapter {
 public:
  explicit python_hook(nb::handle object)
      : adapter(object), methods_(new methods{{object, "enter"}, {object, "exit"}}) {}
  ~python_hook() override {
    with_gil([&] { delete methods_; });
  }

  void init_handle(const kernel_handle& kernel) override {
    run([&] {
      const nb::object method = object().attr("init_handle");
      if (loading.arguments != nullptr && loading.function == kernel.function) {
        method(*nb::handle(loading.arguments));
      } else {
        method(kernel.module, kernel.function, kernel.name, kernel.metadata_group, kernel.hash);
      }
    });
  }
  void enter(const launch_metadata& launch) override { tell(methods_->enter, launch); }
  void exit(const launch_metadata& launch) override { tell(methods_->exit, launch); }
  void activate() override {
    run([&] { object().attr("activate")(); });
  }
  void deactivate() override {
    run([&] { object().attr("deactivate")(); });
  }

 private:
  struct methods {
    launch_method enter, exit;
  };

  void tell(const launch_method& method, const launch_metadata& launch) {
    if (launch.python != nullptr) [[likely]]
      return run_holding_gil([&] { method(static_cast<PyObject*>(launch.python)); });
    run([&] {
      const nb::object plain = nb::module_::import_("kernlight.hooks._launch").attr("PlainMetadata");
      method(plain(std::string(launch.name), launch.function, launch.stream).ptr());
    });
  }

  const methods* methods_;
};

// `hook="triton"`: names each launch, and gives it flops and bytes, from the kernel's `launch_metadata`.
class triton_hook final : public adapter {
 public:
  using adapter::adapter;

  void enter(const launch_metadata& launch) override {
    if (launch.python == nullptr || launch.python == Py_None) return;
    run_holding_gil([&] {
      const nb::object facts = evaluate(static_cast<PyObject*>(launch.python));
      nb::object metrics;
      PyObject *name = nullptr, *key = nullptr, *value = nullptr;
      for (Py_ssize_t at = 0; PyDict_Next(facts.ptr(), &at, &key, &value) != 0;) {
        const std::string_view text =
            PyUnicode_Check(key) && PyUnicode_IS_COMPACT_ASCII(key) ? utf8(key, "").view() : "";
        if (text == "name") name = value;
        if (!is_launch_metric(text)) continue;
        if (!metrics) metrics = nb::dict();
        metrics[nb::handle(key)] = nb::handle(value);
      }
      try {
        const metric_values values(metrics.ptr());
        runtime->notes.begin_operation(
            launch.name, name == nullptr ? launch.name : utf8(name, "the launch's name").view(), values.view());
      } catch (const nb::builtin_exception& error) {
        throw std::runtime_error(std::string("in launch_metadata, ") + error.what());
      }
    });
  }
  void exit(const launch_metadata& /*launch*/) override { runtime->notes.end_operation(); }

 private:
  // Most kernels have no `launch_metadata`, and then there is nothing to call. One that has may launch kernels of its
  // own, which go under the state that Proton's viewer hides.
  nb::object evaluate(nb::handle metadata) {
    static PyObject* const data_name = PyUnicode_InternFromString("data");
    static PyObject* const extras_name = PyUnicode_InternFromString("extras");
    const nb::object extras = nb::getattr(metadata, extras_name, nb::none());
    if (PyList_CheckExact(extras.ptr()) && PyList_GET_SIZE(extras.ptr()) == 0) {
      if (nb::object data = nb::getattr(metadata, data_name); PyDict_Check(data.ptr())) return data;
    }
    const auto owner = reinterpret_cast<record::owner_id>(this);
    runtime->scopes.enter(lane::state, owner, format::launch_metadata_state, {}, 0);
    const nb::object facts = nb::steal(PyObject_CallMethod(metadata.ptr(), "get", nullptr));
    runtime->scopes.exit(lane::state, owner, {});
    if (!facts) throw nb::python_error();
    return PyDict_Check(facts.ptr()) ? facts : nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(facts);
  }
};

}  // namespace

std::shared_ptr<hook> hook_for(nb::handle object) {
  if (std::shared_ptr<hook> known = adapters[object.ptr()].lock()) return known;
  const bool is_triton_hook = object.is(nb::module_::import_("kernlight.hooks._launch").attr("TRITON_HOOK"));
  const std::shared_ptr<hook> made = is_triton_hook ? std::shared_ptr<hook>(std::make_shared<triton_hook>(object))
                                                    : std::make_shared<python_hook>(object);
  // The calls above may have let another thread get there first.
  std::weak_ptr<hook>& slot = adapters[object.ptr()];
  if (slot.expired()) slot = made;
  return slot.lock();
}

nb::handle object_of(const hook& held) {
  for (const auto& [object, known] : adapters) {
    if (known.lock().get() == &held) return object;
  }
  return {};
}

}  // namespace kernlight::python
