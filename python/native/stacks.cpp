// Turns the calling thread's Python stack into a path, without the GIL.
#include <array>
#include <memory>

#include "bindings.hpp"
#include "interpreter.h"
#include "text/utf8.hpp"

namespace kernlight::python {
namespace {

using record::u32;

// Deeper stacks keep their innermost frames. Backward threads and graph replays join two stacks in one path.
constexpr std::size_t most_frames = 256;

// A freed code object's address may be reused, so the key also holds what that object referred to.
struct step_key {
  const void *code = nullptr, *file = nullptr, *function = nullptr;
  int first_line = 0, byte_offset = 0;
  u32 parent = 0;
  bool operator==(const step_key&) const = default;
};

struct known_step {
  step_key key;
  u32 path = 0;
};
using step_cache = std::array<known_step, 2048>;

u32 step(u32 parent, const python_frame& frame, step_cache& cache) {
  PyCodeObject* code = frame.code;
  const step_key key{code, code->co_filename, code->co_name, code->co_firstlineno, frame.byte_offset, parent};
  known_step& slot = cache[(parent * 0x9e3779b1U + static_cast<u32>(frame.byte_offset) +
                            (reinterpret_cast<std::uintptr_t>(code) >> 4)) %
                           cache.size()];
  if (slot.key == key) return slot.path;
  std::string text;
  append_text(text, code->co_filename);
  text.append(":").append(std::to_string(PyCode_Addr2Line(code, frame.byte_offset))).append("@");
  append_text(text, code->co_name);
  slot = {key, runtime->scopes.python_step(parent, text)};
  return slot.path;
}

}  // namespace

void append_text(std::string& out, PyObject* text) {
  for (Py_ssize_t at = 0; at < PyUnicode_GET_LENGTH(text); ++at) {
    text::append_utf8(out, PyUnicode_READ(PyUnicode_KIND(text), PyUnicode_DATA(text), at));
  }
}

u32 read_python_stack(u32 parent) {
  PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return parent;
  std::array<python_frame, most_frames> frames;
  std::size_t count = read_frames(thread, frames.data(), frames.size());
  if (count == 0) return parent;
  thread_local const auto cache = std::make_unique<step_cache>();
  while (count > 0) parent = step(parent, frames[--count], *cache);
  return parent;
}

}  // namespace kernlight::python
