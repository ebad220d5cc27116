#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cuda/devices.hpp"
#include "cuda/injection.hpp"
#include "cuda/libraries.hpp"
#include "record/clock.hpp"
#include "subprocess/installation.hpp"
#include "text/escape.hpp"
#include "text/figures.hpp"

namespace kernlight::cli {
namespace {

namespace fs = std::filesystem;

// Prints what `find` returns, or the cause and remedy that it throws.
bool check(std::string_view subject, const std::function<std::string()>& find) {
  std::string finding;
  bool works = true;
  try {
    finding = find();
  } catch (const std::runtime_error& error) {
    finding = error.what();
    works = false;
  }
  fmt::print("{:<4} {:<12} {}\n", works ? "ok" : "NO", subject, text::for_terminal(finding));
  return works;
}

std::string find_library() {
  if (dlopen(subprocess::library_path().c_str(), RTLD_NOW) != nullptr) return subprocess::library_path();
  throw std::runtime_error(fmt::format("{}. Install kernlight again.", dlerror()));
}

std::string find_python() {
  if (fs::exists(subprocess::bootstrap_folder())) return "`run` starts recording in Python programs by itself";
  throw std::runtime_error("this is the C++ installation. For scopes in Python, install the package with pip.");
}

std::string find_folder() {
  if (access(".", W_OK) == 0) return "the current folder can be written";
  throw std::runtime_error("the current folder cannot be written. Record elsewhere with -o.");
}

std::string find_driver() {
  const int version = cuda::driver().version;
  return fmt::format("for CUDA {}.{}", version / 1000, version % 1000 / 10);
}

std::string find_gpus() {
  if (const auto cause = cuda::why_no_gpu()) throw std::runtime_error(*cause);
  if (const CUresult result = cuda::driver().init(0); result != CUDA_SUCCESS) {
    const char* name = "an unknown error";
    cuda::driver().error_name(result, &name);
    throw std::runtime_error(fmt::format("CUDA does not start ({}). Check that `nvidia-smi` lists a GPU.", name));
  }
  std::string list;
  for (const auto& [is, name] : cuda::describe_devices()) {
    list += fmt::format("{}{} (sm_{}{}, {})", list.empty() ? "" : ", ", name, is.major, is.minor,
                        text::bytes(is.memory_bytes));
  }
  return list;
}

std::string find_cupti() { return fmt::format("{} (API version {})", cuda::cupti().path, cuda::cupti().version); }

std::string try_tracing() {
  if (const std::string other = cuda::foreign_injection(cuda::cuda_injection_variable); !other.empty()) {
    throw std::runtime_error(cuda::describe_foreign_injection(other));
  }
  const cuda::cupti_api& api = cuda::cupti();
  CUpti_SubscriberHandle subscriber = nullptr;
  api.check(api.subscribe(
                &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr),
            "cuptiSubscribe");
  const CUptiResult enabled = api.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  api.disable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  api.unsubscribe(subscriber);
  api.check(enabled, "cuptiActivityEnable");
  return api.can_restart() ? "CUPTI accepts kernel tracing"
                           : "CUPTI accepts kernel tracing; before CUDA 12.6, some cost stays after the last finalize";
}

int doctor() {
  fmt::print("kernlight " KERNLIGHT_VERSION "\n");
  const bool records = check("library", find_library);
  check("Python", find_python);
  check("output", find_folder);
  check("clock", [] {
    return record::kernel_uses_tsc() ? "the TSC" : "clock_gettime, which makes scopes cost more than the TSC does";
  });
  const bool traces = check("driver", find_driver) && check("GPU", find_gpus) && check("CUPTI", find_cupti) &&
                      check("tracing", try_tracing);
  fmt::print("\n{}\n", !records ? "Nothing can be recorded."
                       : traces
                           ? "GPU work and host scopes can be recorded."
                           : "Host scopes can be recorded and recordings read, but GPU work cannot be traced here.");
  return records ? 0 : exit_failed;
}

}  // namespace

action define_doctor(CLI::App& /*command*/) {
  return [](const auto& /*wrapped*/) { return doctor(); };
}

}  // namespace kernlight::cli
