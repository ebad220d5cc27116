// Scopes in C++. Any kernel that is launched inside one falls under it.
#include <kernlight/kernlight.hpp>

int main() {
  const kernlight::session run = kernlight::start("run");
  for (int i = 0; i < 3; ++i) {
    const kernlight::scope step("step", {{"flops", 2e9}});
    const kernlight::scope solve("solve");
  }
  run.finalize();
}
