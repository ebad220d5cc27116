// The hot path of Triton's launches. It describes each to the recorder, just before the driver is called.
//
// Triton calls `CompiledKernel.launch_metadata` with the grid and all arguments, so that method is the one replaced.
// Its launch chains give neither, and anything in them makes Inductor give up its static launcher.
#include <unordered_map>

#include "arguments.hpp"
#include "format/artifacts.hpp"
#include "kernel_facts.hpp"
#include "values.hpp"

namespace kernlight::python {
namespace {

using record::u32;

// What is left of `record::max_call_bytes` is for the names and numbers that follow.
constexpr std::size_t room_for_arguments = 12U << 10;
constexpr std::size_t most_remembered_metrics = 1024;

struct known_kernel {
  nb::object described;  // a `Kernel` of launches.py
  u32 name = 0, hash = 0;
  std::vector<record::audience_id> introduced_to;
  // The bytes before each argument that a launch passes, and after the last: names, and Inductor's constants.
  std::vector<std::string> between;
  bool may_be_kept = false, has_metadata = false;
  // By the hash of the arguments. `launch_metadata` may wait for the GPU, so it cannot run during a graph's capture.
  std::unordered_map<std::uint64_t, std::string> metrics;
};

// Under the GIL.
struct watcher {
  nb::object original, glue, point;
  nb::object chooser;               // while a mode is instrumenting; see stand_ins.py
  std::array<nb::dict, 2> kernels;  // by hash; the second for Inductor's static launcher, which passes no constants
  nb::object hash_name = nb::steal(PyUnicode_InternFromString("hash"));
  std::vector<std::unique_ptr<format::value_writer>> spare_writers;
};
watcher* watching = nullptr;

constinit thread_local bool in_trial = false;
constinit thread_local known_kernel* launched = nullptr;

// Describing an argument may run Python, and with it another launch.
class borrowed_writer {
 public:
  borrowed_writer() {
    auto& spare = watching->spare_writers;
    if (spare.empty()) spare.push_back(std::make_unique<format::value_writer>());
    writer_ = std::move(spare.back());
    spare.pop_back();
    writer_->clear();
  }
  ~borrowed_writer() { watching->spare_writers.push_back(std::move(writer_)); }
  borrowed_writer(const borrowed_writer&) = delete;
  borrowed_writer& operator=(const borrowed_writer&) = delete;
  format::value_writer* operator->() const { return writer_.get(); }
  format::value_writer& operator*() const { return *writer_; }

 private:
  std::unique_ptr<format::value_writer> writer_;
};

std::unique_ptr<known_kernel> plan_for(nb::handle described) {
  auto kernel = std::make_unique<known_kernel>();
  kernel->described = nb::borrow(described);
  kernel->name = runtime->notes.intern(utf8(described.attr("name").ptr(), "a kernel's name").view());
  kernel->hash = runtime->notes.intern(utf8(described.attr("hash").ptr(), "a kernel's hash").view());
  kernel->has_metadata = nb::cast<bool>(described.attr("has_metadata"));
  const nb::object names = described.attr("parameters");
  const auto constants = nb::cast<nb::dict>(described.attr("constants"));
  format::value_writer out;
  out.map(nb::len(names));
  for (const nb::handle name : names) {
    out.key(utf8(name.ptr(), "a parameter's name").view());
    if (constants.contains(name)) {
      value_encoder(out, room_for_arguments).argument(nb::object(constants[name]).ptr());
    } else {
      kernel->between.emplace_back(out.view());
      out.clear();
    }
  }
  kernel->between.emplace_back(out.view());
  return kernel;
}

// Never freed, like the names of the process: there is one for each compiled kernel that was launched.
known_kernel& find_kernel(PyObject* object, bool is_static, record::audience_id audience) {
  const nb::object hash = nb::getattr(object, watching->hash_name);
  const nb::dict& kernels = watching->kernels[is_static ? 1 : 0];
  PyObject* address = PyDict_GetItem(kernels.ptr(), hash.ptr());
  auto* kernel = address == nullptr ? nullptr : static_cast<known_kernel*>(PyLong_AsVoidPtr(address));
  if (kernel != nullptr && std::count(kernel->introduced_to.begin(), kernel->introduced_to.end(), audience) > 0)
      [[likely]] {
    return *kernel;
  }
  const nb::object described = watching->glue.attr("introduce")(nb::handle(object), is_static);
  if (kernel == nullptr) {
    kernel = plan_for(described).release();
    kernels[hash] = nb::steal(PyLong_FromVoidPtr(kernel));
  }
  if (kernel->introduced_to.size() >= 8) kernel->introduced_to.erase(kernel->introduced_to.begin());
  kernel->introduced_to.push_back(audience);
  kernel->may_be_kept = kernel->may_be_kept || nb::cast<bool>(described.attr("may_be_kept"));
  return *kernel;
}

std::uint64_t unsigned_or(PyObject* number, std::uint64_t otherwise) {
  const nb::object index = nb::steal(PyNumber_Index(number));
  if (index) return PyLong_AsUnsignedLongLongMask(index.ptr());
  PyErr_Clear();
  return otherwise;
}

// False if there is nothing to launch, in which case Triton does not call the driver.
bool read_grid(PyObject* grid, format::call& call) {
  const nb::object sizes = nb::steal(PySequence_Fast(grid, "the grid is not a sequence"));
  if (!sizes) throw nb::python_error();
  const auto size = [&](Py_ssize_t at) -> std::uint64_t {
    return at < PySequence_Fast_GET_SIZE(sizes.ptr()) ? unsigned_or(PySequence_Fast_GET_ITEM(sizes.ptr(), at), 1) : 1;
  };
  call.grid_x = size(0);
  call.grid_y = size(1);
  call.grid_z = size(2);
  return call.grid_x != 0 && call.grid_y != 0 && call.grid_z != 0;
}

std::string metrics_of(known_kernel& kernel, PyObject* metadata, std::string_view arguments) {
  const std::uint64_t key = format::hash(arguments);
  if (runtime->gpu.capturing()) {
    const auto found = kernel.metrics.find(key);
    return found == kernel.metrics.end() ? std::string() : found->second;
  }
  const nb::object facts = watching->glue.attr("run_launch_metadata")(kernel.described, nb::handle(metadata));
  if (facts.is_none()) {
    kernel.has_metadata = false;
    return {};
  }
  const nb::dict numbers;
  for (const auto [name, value] : nb::cast<nb::dict>(facts)) {
    if (PyUnicode_Check(name.ptr()) && is_launch_metric(utf8(name.ptr(), "").view())) numbers[name] = value;
  }
  const borrowed_writer out;
  value_encoder(*out, room_for_arguments).document(numbers);
  if (kernel.metrics.size() >= most_remembered_metrics) kernel.metrics.clear();
  return kernel.metrics[key] = out->view();
}

void keep_tensors(nb::handle sessions, nb::handle tensors, format::call& call) {
  record::kept_tensors kept{
      {}, format::owner_of_tensors(call.arguments), artifacts_from(watching->glue.attr("contents_of")(tensors))};
  for (const nb::handle each : sessions) kept.sessions.push_back(nb::cast<std::uint64_t>(each));
  runtime->notes.add_tensors(std::move(kept));
  call.flags |= format::call::kept;
}

void record_launch(PyObject* object, PyObject* grid, PyObject* stream, std::span<PyObject* const> arguments,
                   PyObject* metadata, bool is_static) {
  const bool is_resting = (runtime->notes.wanted_details & options::launches) == 0;
  if (is_resting && !in_trial && !watching->chooser && !has_callbacks(watching->point.ptr())) return;
  format::call call{.flags = in_trial ? format::call::trial : 0, .stream = unsigned_or(stream, 0)};
  if (!read_grid(grid, call)) return;
  known_kernel& kernel = find_kernel(object, is_static, runtime->audience());
  call.hash = kernel.hash;
  if (const nb::object chooser = watching->chooser) [[unlikely]] {
    const nb::object stand_in = chooser(nb::handle(object), call.stream, in_trial);
    if (!stand_in.is_none()) call.hash = runtime->notes.intern(utf8(stand_in.ptr(), "a kernel's hash").view());
  }
  if (has_callbacks(watching->point.ptr())) [[unlikely]] {
    nb::list given;
    for (PyObject* each : arguments) given.append(nb::handle(each));
    watching->glue.attr("publish")(kernel.described, nb::make_tuple(call.grid_x, call.grid_y, call.grid_z), call.stream,
                                   given);
  }
  launched = &kernel;
  const unsigned wanted = runtime->notes.wanted_details;
  if ((wanted & options::arguments) == 0 || arguments.size() + 1 != kernel.between.size()) {
    return runtime->notes.expect_call(kernel.name, call);
  }

  const borrowed_writer out;
  value_encoder encoder(*out, room_for_arguments);
  nb::object keepers;
  if (kernel.may_be_kept && !in_trial) [[unlikely]] {
    keepers = watching->glue.attr("keepers_of")(kernel.described);
    if (nb::len(keepers) > 0) encoder.tensors = nb::list();
  }
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    out->encoded(kernel.between[at]);
    encoder.argument(arguments[at]);
  }
  out->encoded(kernel.between.back());
  call.arguments = out->view();
  if ((wanted & options::addresses) != 0) call.addresses = out->addresses();

  std::string metrics;
  if (kernel.has_metadata && metadata != nullptr && metadata != Py_None) {
    call.metrics = metrics = metrics_of(kernel, metadata, call.arguments);
  }
  if (encoder.tensors) keep_tensors(keepers, encoder.tensors, call);
  launched = &kernel;
  runtime->notes.expect_call(kernel.name, call);
}

// Only an interrupt reaches the program.
void record_or_give_up(auto&&... launch) {
  if (!runtime->recording()) return;
  try {
    record_launch(launch...);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    watching->glue.attr("give_up")(error.value());
  }
}

PyObject* launch_metadata(PyObject* self, PyObject* const* given, Py_ssize_t count, PyObject* keywords) {
  return guarded<PyObject*>(nullptr, [&] {
    constexpr std::size_t few = 64;
    const auto positional = static_cast<std::size_t>(count);
    const std::size_t all = positional + (keywords == nullptr ? 0 : nb::len(keywords));
    std::array<PyObject*, few> on_stack;
    std::vector<PyObject*> on_heap(all < few ? 0 : all + 1);
    PyObject** with_self = all < few ? on_stack.data() : on_heap.data();
    with_self[0] = self;
    std::copy_n(given, all, with_self + 1);
    nb::object metadata = nb::steal(PyObject_Vectorcall(watching->original.ptr(), with_self, positional + 1, keywords));
    if (metadata && positional >= 2) {
      record_or_give_up(self, given[0], given[1], std::span(given + 2, positional - 2), metadata.ptr(), false);
    }
    return metadata.release().ptr();
  });
}

nb::object watch_launches(const nb::type_object& kernel_type, nb::object original, nb::object glue, nb::object point) {
  static PyMethodDef method = {
      "launch_metadata", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(launch_metadata)),
      METH_FASTCALL | METH_KEYWORDS, "Triton's own, which also tells kernlight of the launch."};
  if (watching == nullptr) watching = new watcher;
  watching->original = std::move(original);
  watching->glue = std::move(glue);
  watching->point = std::move(point);
  nb::object made = nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(kernel_type.ptr()), &method));
  if (!made) throw nb::python_error();
  return made;
}

void describe_static_launch(nb::handle kernel, nb::handle grid, nb::handle stream, const nb::tuple& arguments) {
  const std::span given(PySequence_Fast_ITEMS(arguments.ptr()), arguments.size());
  record_or_give_up(kernel.ptr(), grid.ptr(), stream.ptr(), given, nullptr, true);
}

}  // namespace

void bind_triton_launches(nb::module_& module) {
  module.def("watch_launches", watch_launches);
  module.def("describe_launch", describe_static_launch, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def(
      "set_chooser",
      [](const nb::object& chooser) {
        if (watching != nullptr) watching->chooser = chooser.is_none() ? nb::object() : chooser;
      },
      nb::arg().none());
  module.def("set_trial", [](bool trial) { return std::exchange(in_trial, trial); });
  module.def("take_launched_hash", []() -> nb::object {
    const known_kernel* kernel = std::exchange(launched, nullptr);
    return kernel == nullptr ? nb::str("") : nb::object(kernel->described.attr("hash"));
  });
}

}  // namespace kernlight::python
