// Finds the parameters of modules and the state of optimizers, so that their memory can be told from the rest.
// It needs the GIL, but runs no Python code, which Dynamo would try to compile.
#pragma once

#include "bindings.hpp"

namespace kernlight::python {

// Of that module alone, with its buffers. `label` is the id of its text.
void identify_parameters(PyObject* module, record::u32 label);

// Does nothing if the optimizer was seen in the present epoch of memory.
void identify_optimizer(PyObject* optimizer);

// For the tuple of tensors at which a backward pass begins.
void note_losses(PyObject* roots);

}  // namespace kernlight::python
