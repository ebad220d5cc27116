#include "task_frames.hpp"

#include <array>
#include <cstring>

namespace kernlight::python {
namespace {

PyTypeObject* frame_type = nullptr;
PyObject* variable = nullptr;

// The variable's value in the thread's present context. Only entering or leaving a context, which changes
// `context_ver`, and `set_innermost` can change it.
struct cached_value {
  std::uint64_t thread_id = 0, context_version = 0;
  task_frame* innermost = nullptr;
};
constinit thread_local cached_value cached;

// PyContextVar_Get needs the GIL. The context's trie is immutable, and traversing it touches no reference count.
int search_trie(PyObject* object, void* found) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == frame_type) {
    *static_cast<PyObject**>(found) = object;
    return 1;
  }
  const bool is_trie = (type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0 && std::strncmp(type->tp_name, "hamt", 4) == 0;
  return is_trie ? type->tp_traverse(object, search_trie, found) : 0;
}

task_frame* innermost_of(PyThreadState* thread) {
  PyObject* variables = thread == nullptr ? nullptr : entered_context_variables(thread);
  if (variables == nullptr) return nullptr;
  if (cached.thread_id != thread->id || cached.context_version != thread->context_ver) {
    PyObject* found = nullptr;
    search_trie(variables, static_cast<void*>(&found));
    cached = {thread->id, thread->context_ver, reinterpret_cast<task_frame*>(found)};
  }
  return cached.innermost;
}

void set_innermost(task_frame* node) {
  cached = {};  // setting the variable may free the old value, and may run other code
  PyObject* token = PyContextVar_Set(variable, node == nullptr ? Py_None : &node->ob_base);
  if (token == nullptr) throw nb::python_error();
  Py_DECREF(token);
  PyThreadState* thread = PyThreadState_Get();
  cached = {thread->id, thread->context_ver, node};
}

task_frame* skip_abandoned(task_frame* node) {
  while (node != nullptr && node->abandoned) node = node->outer;
  return node;
}

const frame* read_task_frame(lane which) {
  for (const task_frame* node = innermost_of(PyGILState_GetThisThreadState()); node != nullptr; node = node->outer) {
    if (node->which == which && !node->abandoned) return &node->opened;
  }
  return nullptr;
}

// A loop, because recursion down a long chain would overflow the stack.
void free_frame(PyObject* self) {
  for (auto* node = reinterpret_cast<task_frame*>(self); node != nullptr;) {
    task_frame* outer = node->outer;
    PyObject_Free(node);
    Py_DECREF(frame_type);
    if (outer != nullptr && Py_REFCNT(outer) > 1) return Py_DecRef(&outer->ob_base);
    node = outer;
  }
}

}  // namespace

void prepare_task_frames() {
  static std::array<PyType_Slot, 2> slots = {{{Py_tp_dealloc, reinterpret_cast<void*>(free_frame)}, {}}};
  static PyType_Spec spec = {"kernlight._native.TaskFrame", sizeof(task_frame), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
  frame_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (frame_type != nullptr) variable = PyContextVar_New("kernlight_scope", nullptr);
  if (variable == nullptr) throw nb::python_error();
}

nb::object enter_in_task(lane which, record::owner_id owner, std::string_view name, record::metrics values,
                         record::u32 detail) {
  runtime->set_task_frame_reader(read_task_frame);
  task_frame* node = PyObject_New(task_frame, frame_type);
  if (node == nullptr) throw nb::python_error();
  node->outer = skip_abandoned(innermost_of(PyThreadState_Get()));
  Py_XINCREF(node->outer);
  nb::object held = nb::steal(&node->ob_base);
  node->context = PyThreadState_Get()->context;
  node->which = which;
  node->closed = node->abandoned = false;
  node->opened = runtime->open(which, owner, name, values, detail);
  set_innermost(node);
  return held;
}

task_frame* find_in_task(lane which, record::owner_id owner) {
  for (task_frame* node = innermost_of(PyThreadState_Get()); node != nullptr; node = node->outer) {
    if (node->which == which && node->opened.owner == owner && !node->closed) return node;
  }
  return nullptr;
}

void exit_task_frame(task_frame& node, record::metrics values) {
  runtime->close(node.opened, values);
  node.closed = true;
  PyThreadState* thread = PyThreadState_Get();
  if (thread->context == node.context && skip_abandoned(innermost_of(thread)) == &node) {
    set_innermost(skip_abandoned(node.outer));
  } else {
    node.abandoned = true;
  }
}

}  // namespace kernlight::python
