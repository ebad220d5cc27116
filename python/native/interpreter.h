// Reads the calling thread's interpreter state without the GIL, as a launch callback must: PyTorch releases the GIL
// around launches, and taking it inside the driver could deadlock. Only the thread itself changes what is read here.
#pragma once

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

// The variables of the context that the thread has entered, as an asyncio task does; else null. Borrowed.
PyObject* entered_context_variables(PyThreadState* thread);

struct python_frame {
  PyCodeObject* code;  // borrowed
  int byte_offset;
};

// Fills `frames`, innermost first, and returns how many there are.
size_t read_frames(PyThreadState* thread, struct python_frame* frames, size_t capacity);

#ifdef __cplusplus
}
#endif
