// Reads the calling thread's interpreter state without the GIL, as a launch callback must: PyTorch releases the GIL
// around launches, and taking it inside the driver could deadlock. Only the thread itself changes what is read here.
#pragma once

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

// Both need a thread that has a context. An asyncio task enters its context, and a greenlet just has one.
int has_entered_context(PyThreadState* thread);
PyObject* context_variables(PyThreadState* thread);  // borrowed

struct python_generator {
  PyObject* object;  // borrowed. It may be a coroutine
  const void* key;   // its item in the thread's `exc_info`, while it runs
};

// Whether an asynchronous generator has been asked for an item that it has not yet given.
int is_mid_step(PyObject* generator);

// The generator, if any, in which the running statement stands. Functions with one of the interned `names`, which end
// in a null, are looked through, and so are generators that those drive.
struct python_generator generator_of_statement(PyThreadState* thread, PyObject* const* names);

struct python_frame {
  PyCodeObject* code;  // borrowed
  int byte_offset;
};

// Fills `frames`, innermost first, and returns how many there are.
size_t read_frames(PyThreadState* thread, struct python_frame* frames, size_t capacity);

// The same, one at a time. Each returns a frame, or null: the innermost, or the caller of the one that it reads.
const void* innermost_frame(PyThreadState* thread);
const void* read_frame(const void* frame, struct python_frame* into);

// Needs the GIL. Borrowed, and null if the frame's function has none.
PyObject* first_argument(const void* frame);

// Of the innermost function that takes only `*args`, within that many frames. Borrowed, or null.
PyObject* first_wrapped_argument(PyThreadState* thread, int frames);

#ifdef __cplusplus
}
#endif
