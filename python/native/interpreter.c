// The only file that uses CPython's internal headers. They are C, and differ from version to version.
#define Py_BUILD_CORE 1
#include "interpreter.h"

#include <internal/pycore_context.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_genobject.h>
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

int has_entered_context(PyThreadState* thread) { return ((const PyContext*)thread->context)->ctx_entered; }

PyObject* context_variables(PyThreadState* thread) { return (PyObject*)((const PyContext*)thread->context)->ctx_vars; }

#if PY_VERSION_HEX >= 0x030B0000

typedef _PyInterpreterFrame any_frame;

#if PY_VERSION_HEX >= 0x030D0000
static any_frame* newest(PyThreadState* thread) { return thread->current_frame; }
static PyCodeObject* code_of(any_frame* frame) { return _PyFrame_GetCode(frame); }
#else
static any_frame* newest(PyThreadState* thread) { return thread->cframe->current_frame; }
static PyCodeObject* code_of(any_frame* frame) { return frame->f_code; }
#endif

static PyGenObject* generator_of(any_frame* frame) {
  if (frame->owner != FRAME_OWNED_BY_GENERATOR) return NULL;
#if PY_VERSION_HEX >= 0x030E0000
  return _PyGen_GetGeneratorFromFrame(frame);
#else
  return _PyFrame_GetGenerator(frame);
#endif
}

static any_frame* complete(any_frame* frame) {
  while (frame != NULL && _PyFrame_IsIncomplete(frame)) frame = frame->previous;
  return frame;
}
static any_frame* innermost(PyThreadState* thread) { return complete(newest(thread)); }
static any_frame* caller_of(any_frame* frame) { return complete(frame->previous); }
static int offset_in(any_frame* frame) { return _PyInterpreterFrame_LASTI(frame) * 2; }
#if PY_VERSION_HEX >= 0x030E0000
static PyObject* first_local(any_frame* frame) {
  const _PyStackRef local = frame->localsplus[0];
  return PyStackRef_IsNull(local) ? NULL : PyStackRef_AsPyObjectBorrow(local);
}
#else
static PyObject* first_local(any_frame* frame) { return frame->localsplus[0]; }
#endif

#else

typedef PyFrameObject any_frame;

static any_frame* innermost(PyThreadState* thread) { return thread->frame; }
static any_frame* caller_of(any_frame* frame) { return frame->f_back; }
static PyCodeObject* code_of(any_frame* frame) { return frame->f_code; }
static PyGenObject* generator_of(any_frame* frame) { return (PyGenObject*)frame->f_gen; }
static int offset_in(any_frame* frame) { return frame->f_lasti * 2; }
static PyObject* first_local(any_frame* frame) { return frame->f_localsplus[0]; }

#endif

size_t read_frames(PyThreadState* thread, struct python_frame* frames, size_t capacity) {
  size_t count = 0;
  for (any_frame* frame = innermost(thread); frame != NULL && count < capacity; frame = caller_of(frame))
    frames[count++] = (struct python_frame){code_of(frame), offset_in(frame)};
  return count;
}

const void* innermost_frame(PyThreadState* thread) { return innermost(thread); }

const void* read_frame(const void* frame, struct python_frame* into) {
  *into = (struct python_frame){code_of((any_frame*)frame), offset_in((any_frame*)frame)};
  return caller_of((any_frame*)frame);
}

PyObject* first_argument(const void* frame) {
  PyObject* first = code_of((any_frame*)frame)->co_argcount > 0 ? first_local((any_frame*)frame) : NULL;
  return first != NULL && PyCell_Check(first) ? PyCell_GET(first) : first;
}

PyObject* first_wrapped_argument(PyThreadState* thread, int frames) {
  for (any_frame* frame = innermost(thread); frame != NULL && frames-- > 0; frame = caller_of(frame)) {
    const PyCodeObject* code = code_of(frame);
    if (code->co_argcount + code->co_kwonlyargcount > 0 || (code->co_flags & CO_VARARGS) == 0) continue;
    PyObject* all = first_local(frame);
    return all != NULL && PyTuple_Check(all) && PyTuple_GET_SIZE(all) > 0 ? PyTuple_GET_ITEM(all, 0) : NULL;
  }
  return NULL;
}

int is_mid_step(PyObject* generator) { return ((const PyAsyncGenObject*)generator)->ag_running_async != 0; }

static int has_one_of(PyObject* const* names, any_frame* frame) {
  while (*names != NULL && *names != code_of(frame)->co_name) ++names;
  return *names != NULL;
}

struct python_generator generator_of_statement(PyThreadState* thread, PyObject* const* names) {
  any_frame* statement = innermost(thread);
  for (any_frame* frame = statement; frame != NULL; frame = caller_of(frame)) {
    if (has_one_of(names, frame)) {
      statement = caller_of(frame);
    } else if ((code_of(frame)->co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)) == 0) {
      break;
    }
  }
  PyGenObject* generator = statement == NULL ? NULL : generator_of(statement);
  return (struct python_generator){(PyObject*)generator, generator == NULL ? NULL : &generator->gi_exc_state};
}
