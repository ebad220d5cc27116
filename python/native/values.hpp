// Python objects, as the values of a recording. kernlight/_triton/values.py decides how each type is described.
#pragma once

#include "bindings.hpp"
#include "format/value_codec.hpp"

namespace kernlight::python {

class value_encoder {
 public:
  // Once `out` holds `room` bytes, further arguments are only marked as left out.
  value_encoder(format::value_writer& out, std::size_t room) : out_(out), room_(room) {}

  // Any object. It reads no tensor's contents, keeps no reference, and lets only an interrupt through.
  void argument(PyObject* object, unsigned depth = 0);

  // What the glue itself built: dicts, lists and plain values of any size, with `Argument` around the user's objects.
  void document(nb::handle object);

  // If valid, it gets each tensor that is described.
  nb::object tensors;

 private:
  bool integer(PyObject* object);
  void string(PyObject* object);
  void sequence(PyObject* object, unsigned depth);
  bool plain_tensor(PyObject* object);
  bool tensor(PyObject* object);
  void by_rule(PyObject* object, unsigned depth);
  void labelled(std::string_view label, nb::handle class_name, std::string_view key);
  void described_by(nb::handle function, PyObject* object);

  format::value_writer& out_;
  std::size_t room_;
};

}  // namespace kernlight::python
