#include "subprocess/nvdisasm.hpp"

#include <fmt/format.h>

#include "subprocess/installation.hpp"
#include "subprocess/spawn.hpp"
#include "text/environment.hpp"

namespace kernlight::subprocess {
namespace {

std::vector<std::string> nvdisasm_candidates() {
  if (const std::string chosen = text::variable("KERNLIGHT_NVDISASM"); !chosen.empty()) return {chosen};
  std::vector<std::string> all{"nvdisasm"};
  for (const std::string& toolkit :
       {text::variable("CUDA_HOME"), text::variable("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!toolkit.empty()) all.push_back(toolkit + "/bin/nvdisasm");
  }
  // `python -m kernlight` says where that Python's Triton is.
  for (const std::string& triton :
       {text::variable("KERNLIGHT_TRITON_FOLDER"), beside_program("../../triton").string()}) {
    if (!triton.empty()) all.push_back(triton + "/backends/nvidia/bin/nvdisasm");
  }
  return all;
}

}  // namespace

std::string disassemble(const std::string& cubin) {
  const memory_file in(cubin);
  bool any_ran = false;
  // One may be too old for the GPU.
  for (const std::string& program : nvdisasm_candidates()) {
    auto done = run_quietly({program, "-c", in.path()});
    if (done && done->succeeded) return std::move(done->output);
    any_ran = any_ran || done;
  }
  throw std::runtime_error(fmt::format(
      "SASS needs nvdisasm, which {}. Install Triton or a recent CUDA toolkit, or set KERNLIGHT_NVDISASM to it.",
      any_ran ? "could not read this cubin" : "was not found"));
}

}  // namespace kernlight::subprocess
