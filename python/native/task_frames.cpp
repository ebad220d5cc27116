#include "task_frames.hpp"

#include <array>
#include <cstring>

#include "generator_frames.hpp"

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

// That of the thread's main greenlet, once it has opened a scope. Only compared.
constinit thread_local const PyObject* main_context = nullptr;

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
  if (thread->context == nullptr || thread->context == main_context) return nullptr;
  if (has_entered_context(thread) == 0 && current_greenlet == nullptr) return nullptr;
  PyObject* variables = context_variables(thread);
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

nb::object link(lane which, const frame& opened, bool is_handed_down) {
  task_frame* node = PyObject_New(task_frame, frame_type);
  if (node == nullptr) throw nb::python_error();
  node->outer = skip_abandoned(innermost_of(PyThreadState_Get()));
  Py_XINCREF(node->outer);
  nb::object held = nb::steal(&node->ob_base);
  node->which = which;
  node->closed = node->abandoned = false;
  node->is_handed_down = is_handed_down;
  node->opened = opened;
  set_innermost(node);
  node->context = PyThreadState_Get()->context;  // a new greenlet has had none
  return held;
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

bool in_other_greenlet() {
  PyThreadState* thread = PyThreadState_Get();
  if (thread->context != nullptr && thread->context == main_context) return false;
  if (!nb::handle(current_greenlet)().attr("parent").is_none()) return true;
  runtime->scopes.read_task_frame = read_interleaved_frames;
  set_innermost(nullptr);  // which gives it a context
  main_context = thread->context;
  return false;
}

record::python_frames read_interleaved_frames(lane which) {
  record::python_frames found;
  PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return found;
  // Nothing says which of several generators has created this task. The one that is at work is the best guess.
  for (const task_frame* node = innermost_of(thread); node != nullptr; node = node->outer) {
    if (node->which != which || node->abandoned || (node->is_handed_down && node->context == thread->context)) continue;
    const bool is_at_work = node->is_handed_down && is_awaited(node->opened);
    if (!found.newest || is_at_work) found.newest = node->opened;
    if (!node->is_handed_down || is_at_work) break;
  }
  found.hides_thread = main_context != nullptr && thread->context != main_context &&
                       (thread->context == nullptr || has_entered_context(thread) == 0);
  read_generator_frames(thread, which, found);
  return found;
}

nb::object enter_in_task(lane which, record::owner_id owner, std::string_view name, record::metrics values,
                         record::u32 detail) {
  runtime->scopes.read_task_frame = read_interleaved_frames;
  return link(which, runtime->scopes.open(which, owner, name, values, detail), false);
}

nb::object hand_down(lane which, const frame& of_generator) {
  return link(which, {.start = of_generator.start, .name = of_generator.name}, true);
}

task_frame* find_in_task(lane which, record::owner_id owner) {
  for (task_frame* node = innermost_of(PyThreadState_Get()); node != nullptr; node = node->outer) {
    if (node->which == which && node->opened.owner == owner && !node->closed) return node;
  }
  return nullptr;
}

void exit_task_frame(task_frame& node, record::metrics values) {
  runtime->scopes.close(node.opened, values, false);
  node.closed = true;
  PyThreadState* thread = PyThreadState_Get();
  if (thread->context == node.context && skip_abandoned(innermost_of(thread)) == &node) {
    set_innermost(skip_abandoned(node.outer));
  } else {
    node.abandoned = true;
  }
}

}  // namespace kernlight::python
