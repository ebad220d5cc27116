// Finds the user's innermost line on the calling thread's Python stack, without the GIL.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <memory>

#include "bindings.hpp"
#include "interpreter.h"
#include "text/scan.hpp"

namespace kernlight::python {
namespace {

// Both are set once, before any file is judged.
std::vector<std::string>& library_prefixes = *new std::vector<std::string>;
bool program_is_a_string = false;

bool is_users(std::string_view file) {
  // Code without a file was typed in, or else a library has generated it.
  if (file.starts_with('<'))
    return file == "<string>" ? program_is_a_string : text::has_any(file, "<stdin python-input-");
  if (text::has_any(file, "/site-packages/ /dist-packages/ /torchinductor_")) return false;
  return std::ranges::none_of(library_prefixes, [&](const std::string& each) { return file.starts_with(each); });
}

// A freed code object's address may be reused, so the key also holds what that object referred to.
struct known_line {
  const void *code = nullptr, *file = nullptr, *function = nullptr;
  int first_line = 0, byte_offset = 0;
  record::u32 text = 0;  // 0: it is not the user's
};
using line_cache = std::array<std::array<known_line, 2>, 1024>;

// A function that Inductor has written. It is kept for good, because threads read the list without a lock.
struct generated_code {
  nb::object code;
  std::vector<std::pair<int, record::u32>> origins;  // each from that byte offset on
  const generated_code* next;
};
std::atomic<const generated_code*> newest_generated = nullptr;

std::string text_of(const nb::str& given) {
  std::string text;
  append_text(text, given.ptr());
  return text;
}

record::u32 intern_origin(const std::vector<nb::str>& modules, const nb::str& line, const nb::str& op) {
  record::u32 path = 0;
  const auto add = [&](format::name_role role, const std::string& text) {
    if (!text.empty()) path = runtime->sites.intern_site(path, role, text);
  };
  for (const nb::str& each : modules) add(format::name_role::module, text_of(each));
  add(format::name_role::line, text_of(line));
  add(format::name_role::op, text_of(op));
  return path;
}

[[gnu::noinline]] record::u32 text_of_line(const python_frame& frame) {
  for (const generated_code* each = newest_generated; each != nullptr; each = each->next) {
    if (each->code.ptr() != reinterpret_cast<PyObject*>(frame.code)) continue;
    const auto next = std::ranges::upper_bound(each->origins, std::pair(frame.byte_offset, ~record::u32{0}));
    return next == each->origins.begin() ? 0 : std::prev(next)->second;
  }
  std::string text;
  append_text(text, frame.code->co_filename);
  if (!is_users(text)) return 0;
  return runtime->notes.intern(text + ":" + std::to_string(PyCode_Addr2Line(frame.code, frame.byte_offset)));
}

record::u32 line_of(const python_frame& frame, line_cache& cache) {
  const PyCodeObject* code = frame.code;
  const auto matches = [&](const known_line& known) {
    return known.code == code && known.byte_offset == frame.byte_offset && known.file == code->co_filename &&
           known.function == code->co_name && known.first_line == code->co_firstlineno;
  };
  const record::u64 hash =
      (reinterpret_cast<std::uintptr_t>(code) + frame.byte_offset * 0x9e3779b1ULL) * 0x9e3779b97f4a7c15;
  auto& [newer, older] = cache[(hash >> 40) % cache.size()];
  if (matches(newer)) [[likely]]
    return newer.text;
  if (matches(older)) return older.text;
  older = newer;
  newer = {code, code->co_filename, code->co_name, code->co_firstlineno, frame.byte_offset, text_of_line(frame)};
  return newer.text;
}

record::python_place read_python_line(record::python_place known) {
  PyThreadState* thread = PyGILState_GetThisThreadState();
  const void* innermost = thread == nullptr ? nullptr : innermost_frame(thread);
  if (innermost == nullptr) return {};
  thread_local const auto cache = std::make_unique<line_cache>();
  for (const void* frame = innermost; frame != nullptr;) {
    if (frame == known.frame) return {innermost, known.line};
    python_frame read{};
    frame = read_frame(frame, &read);
    if (const record::u32 line = line_of(read, *cache)) return {innermost, line};
  }
  return {innermost, 0};
}

}  // namespace

void bind_lines(nb::module_& module) {
  module.def("read_lines", [](const std::vector<nb::str>& prefixes, bool is_a_string) {
    program_is_a_string = is_a_string;
    for (const nb::str& each : prefixes) library_prefixes.push_back(text_of(each));
    runtime->sites.read_python_line = read_python_line;
  });
  module.def("is_users_file", [](const nb::str& file) { return is_users(text_of(file)); });
  module.def("intern_origin", intern_origin);
  module.def("set_origins", [](nb::object code, std::vector<std::pair<int, record::u32>> origins) {
    const auto repeated = std::ranges::unique(origins, {}, &std::pair<int, record::u32>::second);
    origins.erase(repeated.begin(), repeated.end());
    if (origins.size() > 1)
      newest_generated = new generated_code{std::move(code), std::move(origins), newest_generated};
  });
  module.def("stop_reading_lines", [] { runtime->sites.read_python_line = nullptr; });
}

}  // namespace kernlight::python
