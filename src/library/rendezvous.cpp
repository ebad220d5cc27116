// Finds the runtime that another copy of this library has made, or makes it.
#include <fmt/format.h>

#include <cstring>

#include "library/runtime.hpp"
#include "text/say.hpp"

// The loader gives all copies the same object for a "unique" symbol, even under RTLD_LOCAL or another soname. It is
// defined in assembly because only GCC would make one from C++. Name and layout are the same in every version.
struct meeting_point {
  const char* version;
  void* runtime;
};
extern "C" KERNLIGHT_API meeting_point kernlight_meeting_point;
asm(R"(
  .pushsection .bss.kernlight_meeting_point, "aw", %nobits
  .globl kernlight_meeting_point
  .type kernlight_meeting_point, %gnu_unique_object
  .size kernlight_meeting_point, 16
  .balign 8
kernlight_meeting_point:
  .zero 16
  .popsection
)");

namespace kernlight::detail {
namespace {

runtime& meet() noexcept {
  meeting_point& point = kernlight_meeting_point;
  if (point.runtime == nullptr) {
    runtime& made = make_runtime();
    point = {KERNLIGHT_VERSION, &made};
    start_run_session();
    return made;
  }
  if (std::strcmp(point.version, KERNLIGHT_VERSION) == 0) return *static_cast<runtime*>(point.runtime);
  text::say(
      fmt::format("versions {} and {} are both loaded in this process. They cannot share sessions or scopes, and "
                  "only one can trace the GPU. Install one version everywhere.",
                  point.version, KERNLIGHT_VERSION));
  return make_runtime();
}

}  // namespace

// The loader's lock orders the copies. Other files' globals may not be ready yet, and starting a session uses none.
runtime& shared_runtime = meet();

runtime& the_runtime() { return shared_runtime; }

}  // namespace kernlight::detail
