// The only file that uses CPython's internal headers. They are C, and differ from version to version.
#define Py_BUILD_CORE 1
#include "interpreter.h"

#include <internal/pycore_context.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

PyObject* entered_context_variables(PyThreadState* thread) {
  const PyContext* context = (const PyContext*)thread->context;
  return context != NULL && context->ctx_entered ? (PyObject*)context->ctx_vars : NULL;
}

#if PY_VERSION_HEX >= 0x030B0000

#if PY_VERSION_HEX >= 0x030D0000
static _PyInterpreterFrame* innermost(PyThreadState* thread) { return thread->current_frame; }
static PyCodeObject* code_of(_PyInterpreterFrame* frame) { return _PyFrame_GetCode(frame); }
#else
static _PyInterpreterFrame* innermost(PyThreadState* thread) { return thread->cframe->current_frame; }
static PyCodeObject* code_of(_PyInterpreterFrame* frame) { return frame->f_code; }
#endif

size_t read_frames(PyThreadState* thread, struct python_frame* frames, size_t capacity) {
  size_t count = 0;
  for (_PyInterpreterFrame* frame = innermost(thread); frame != NULL && count < capacity; frame = frame->previous) {
    if (_PyFrame_IsIncomplete(frame)) continue;
    frames[count++] = (struct python_frame){code_of(frame), _PyInterpreterFrame_LASTI(frame) * 2};
  }
  return count;
}

#else

size_t read_frames(PyThreadState* thread, struct python_frame* frames, size_t capacity) {
  size_t count = 0;
  for (PyFrameObject* frame = thread->frame; frame != NULL && count < capacity; frame = frame->f_back) {
    frames[count++] = (struct python_frame){frame->f_code, frame->f_lasti * 2};
  }
  return count;
}

#endif
