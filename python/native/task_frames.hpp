// The frames of asyncio tasks, which take turns on one thread and so cannot share its lanes.
//
// A context variable holds the innermost frame, which links to the outer ones. A new task copies its creator's
// context, and so nests under the scope that created it. "Task" means any code inside `Context.run`.
#pragma once

#include "bindings.hpp"
#include "interpreter.h"

namespace kernlight::python {

struct task_frame {
  PyObject_HEAD
  task_frame* outer;        // owned
  const PyObject* context;  // in which it was opened; only compared
  frame opened;
  lane which;
  bool closed;     // tasks that were created inside it still nest under it
  bool abandoned;  // closed out of order, or by another task: nothing nests under it any more
};

void prepare_task_frames();

inline bool in_task() {
  PyThreadState* thread = PyThreadState_Get();
  return thread->context != nullptr && entered_context_variables(thread) != nullptr;
}

// These need the GIL. The first two also need `in_task()`.
nb::object enter_in_task(lane which, record::owner_id owner, std::string_view name, record::metrics values,
                         record::u32 detail);
task_frame* find_in_task(lane which, record::owner_id owner);
void exit_task_frame(task_frame& node, record::metrics values);

}  // namespace kernlight::python
