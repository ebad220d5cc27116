#include "cuda/libraries.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <filesystem>
#include <variant>
#include <vector>

namespace kernlight::cuda {
namespace fs = std::filesystem;
namespace {

constexpr int oldest_cuda_major = 12, newest_cuda_major = 13;
constexpr std::uint32_t oldest_cupti = 18;  // of CUDA 12.0

struct library {
  void* handle;
  const char* remedy;

  template <class Function>
  void bind(Function& function, const char* symbol) const {
    function = reinterpret_cast<Function>(dlsym(handle, symbol));
    if (function == nullptr) throw unavailable(fmt::format("an NVIDIA library lacks {}. {}", symbol, remedy));
  }
};

driver_api load_driver() {
  const library from{dlopen("libcuda.so.1", RTLD_NOW), "Update the NVIDIA driver."};
  if (from.handle == nullptr) {
    throw unavailable(
        "no NVIDIA driver was found (libcuda.so.1). Use a machine with a GPU and its driver; "
        "start a container with --gpus.");
  }
  driver_api api{};
  decltype(&cuDriverGetVersion) get_version = nullptr;
  from.bind(get_version, "cuDriverGetVersion");
  from.bind(api.init, "cuInit");
  from.bind(api.error_name, "cuGetErrorName");
  from.bind(api.device_count, "cuDeviceGetCount");
  from.bind(api.device_name, "cuDeviceGetName");
  from.bind(api.device_attribute, "cuDeviceGetAttribute");
  from.bind(api.device_memory, "cuDeviceTotalMem_v2");
  from.bind(api.set_context, "cuCtxSetCurrent");
  from.bind(api.synchronize, "cuCtxSynchronize");
  from.bind(api.primary_context_state, "cuDevicePrimaryCtxGetState");
  if (get_version(&api.version) != CUDA_SUCCESS || api.version == 0) {
    throw unavailable("libcuda.so.1 is the toolkit's stub, not a driver. Take the stubs folder off LD_LIBRARY_PATH.");
  }
  return api;
}

const std::variant<driver_api, std::string>& driver_or_cause() {
  using outcome = std::variant<driver_api, std::string>;
  static const outcome* const loaded = [] {
    try {
      return new outcome(load_driver());
    } catch (const unavailable& error) {
      return new outcome(error.what());
    }
  }();
  return *loaded;
}

work_api load_work() {
  static_cast<void>(driver());
  const library from{dlopen("libcuda.so.1", RTLD_NOW), "Update the NVIDIA driver to one for CUDA 12."};
  work_api api{};
  from.bind(api.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  from.bind(api.current_context, "cuCtxGetCurrent");
  from.bind(api.push_context, "cuCtxPushCurrent_v2");
  from.bind(api.pop_context, "cuCtxPopCurrent_v2");
  from.bind(api.context_device, "cuCtxGetDevice");
  from.bind(api.create_stream, "cuStreamCreate");
  from.bind(api.destroy_stream, "cuStreamDestroy_v2");
  from.bind(api.wait_for_stream, "cuStreamSynchronize");
  from.bind(api.query_stream, "cuStreamQuery");
  from.bind(api.write_value, "cuStreamWriteValue32_v2");
  from.bind(api.device_bus, "cuDeviceGetPCIBusId");
  from.bind(api.memory_info, "cuMemGetInfo_v2");
  from.bind(api.allocate, "cuMemAlloc_v2");
  from.bind(api.free, "cuMemFree_v2");
  from.bind(api.allocate_pinned, "cuMemHostAlloc");
  from.bind(api.free_pinned, "cuMemFreeHost");
  from.bind(api.fill, "cuMemsetD8Async");
  from.bind(api.copy_in, "cuMemcpyHtoDAsync_v2");
  from.bind(api.copy_out, "cuMemcpyDtoHAsync_v2");
  from.bind(api.load_module, "cuModuleLoadData");
  from.bind(api.unload_module, "cuModuleUnload");
  from.bind(api.module_function, "cuModuleGetFunction");
  from.bind(api.module_global, "cuModuleGetGlobal_v2");
  from.bind(api.function_module, "cuFuncGetModule");
  from.bind(api.function_attribute, "cuFuncGetAttribute");
  from.bind(api.kernel_function, "cuKernelGetFunction");
  from.bind(api.launch, "cuLaunchKernel");
  return api;
}

std::vector<fs::path> loaded_libraries() {
  std::vector<fs::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* out) {
        static_cast<std::vector<fs::path>*>(out)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

// A copy that the process already has comes first, because two copies cannot both work.
std::vector<fs::path> cupti_candidates() {
  std::vector<fs::path> present, others;
  const std::vector<fs::path> loaded = loaded_libraries();
  const fs::path site_packages = fs::path(file_of(&oldest_cupti)).parent_path().parent_path().parent_path();
  for (int major = std::min(newest_cuda_major, driver().version / 1000); major >= oldest_cuda_major; --major) {
    const std::string soname = fmt::format("libcupti.so.{}", major);
    for (const fs::path& each : loaded) {
      if (each.filename().native().starts_with(soname)) present.push_back(each);
    }
    others.push_back(site_packages / fmt::format("nvidia/cu{}/lib", major) / soname);
    others.push_back(site_packages / "nvidia/cuda_cupti/lib" / soname);
    others.emplace_back(soname);
    for (const char* toolkit :
         std::initializer_list<const char*>{getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"}) {
      if (toolkit == nullptr || *toolkit == '\0') continue;
      others.push_back(fs::path(toolkit) / "lib64" / soname);
      others.push_back(fs::path(toolkit) / "extras/CUPTI/lib64" / soname);
    }
  }
  present.insert(present.end(), others.begin(), others.end());
  return present;
}

void* open_cupti() {
  if (const char* chosen = std::getenv("KERNLIGHT_CUPTI"); chosen != nullptr && *chosen != '\0') {
    if (void* handle = dlopen(chosen, RTLD_NOW)) return handle;
    throw unavailable(fmt::format("CUPTI cannot be loaded: {}. Correct or unset KERNLIGHT_CUPTI.", dlerror()));
  }
  const int major = driver().version / 1000;
  if (major < oldest_cuda_major) {
    throw unavailable(
        fmt::format("the driver supports only CUDA {}, and CUDA 12 is needed. Update the driver.", major));
  }
  for (const fs::path& candidate : cupti_candidates()) {
    if (void* handle = dlopen(candidate.c_str(), RTLD_NOW)) return handle;
  }
  throw unavailable(
      fmt::format("CUPTI (libcupti.so) was not found. Install the CUDA toolkit, run `pip install nvidia-cuda-cupti{}`, "
                  "or set KERNLIGHT_CUPTI to the library's path.",
                  major == 12 ? "-cu12" : ""));
}

cupti_api load_cupti() {
  const library from{open_cupti(), "Install CUPTI from CUDA 12.0 or later."};
  cupti_api api{};
  decltype(&cuptiGetVersion) get_version = nullptr;
  from.bind(get_version, "cuptiGetVersion");
  api.path = file_of(reinterpret_cast<const void*>(get_version));
  if (get_version(&api.version) != CUPTI_SUCCESS || api.version < oldest_cupti) {
    throw unavailable(fmt::format("the CUPTI in {} is too old. {}", api.path, from.remedy));
  }
  from.bind(api.result_name, "cuptiGetResultString");
  from.bind(api.subscribe, "cuptiSubscribe");
  from.bind(api.unsubscribe, "cuptiUnsubscribe");
  from.bind(api.enable_callback, "cuptiEnableCallback");
  from.bind(api.callback_name, "cuptiGetCallbackName");
  from.bind(api.node_id, "cuptiGetGraphNodeId");
  from.bind(api.context_id, "cuptiGetContextId");
  from.bind(api.stream_id, "cuptiGetStreamIdEx");
  from.bind(api.timestamp, "cuptiGetTimestamp");
  from.bind(api.register_clock, "cuptiActivityRegisterTimestampCallback");
  from.bind(api.register_buffers, "cuptiActivityRegisterCallbacks");
  from.bind(api.set_attribute, "cuptiActivitySetAttribute");
  from.bind(api.enable, "cuptiActivityEnable");
  from.bind(api.disable, "cuptiActivityDisable");
  from.bind(api.flush, "cuptiActivityFlushAll");
  from.bind(api.next_record, "cuptiActivityGetNextRecord");
  from.bind(api.dropped_records, "cuptiActivityGetNumDroppedRecords");
  from.bind(api.finalize, "cuptiFinalize");
  return api;
}

std::optional<green_api> load_green() try {
  const library from{dlopen("libcuda.so.1", RTLD_NOW), ""};
  green_api api{};
  from.bind(api.current_context, "cuCtxGetCurrent");
  from.bind(api.of_stream, "cuStreamGetGreenCtx");
  from.bind(api.as_context, "cuCtxFromGreenCtx");
  from.bind(api.resource_of, "cuCtxGetDevResource");
  return api;
} catch (const unavailable&) {
  return std::nullopt;
}

std::optional<update_api> load_updates() try {
  update_api api{};
  library{dlopen("libcuda.so.1", RTLD_NOW), ""}.bind(api.nodes_of, "cuGraphGetNodes");
  library{dlopen(cupti().path.c_str(), RTLD_NOW), ""}.bind(api.instance_id, "cuptiGetGraphExecId");
  return api;
} catch (const unavailable&) {
  return std::nullopt;
}

sampling_api load_sampling() {
  constexpr std::uint32_t with_correlation = 22;  // CUDA 12.4 made each sample's record larger
  if (std::min<std::uint32_t>(cupti().version, CUPTI_API_VERSION) < with_correlation) {
    throw unavailable("it needs the CUPTI of CUDA 12.4 or later, to build and to run. Install a newer one.");
  }
  const library from{dlopen(cupti().path.c_str(), RTLD_NOW), "Install CUPTI from CUDA 12.4 or later."};
  sampling_api api{};
  from.bind(api.enable, "cuptiPCSamplingEnable");
  from.bind(api.disable, "cuptiPCSamplingDisable");
  from.bind(api.start, "cuptiPCSamplingStart");
  from.bind(api.stop, "cuptiPCSamplingStop");
  from.bind(api.count_reasons, "cuptiPCSamplingGetNumStallReasons");
  from.bind(api.list_reasons, "cuptiPCSamplingGetStallReasons");
  from.bind(api.configure, "cuptiPCSamplingSetConfigurationAttribute");
  from.bind(api.get_data, "cuptiPCSamplingGetData");
  from.bind(api.checksum, "cuptiGetCubinCrc");
  return api;
}

}  // namespace

bool has_driver() { return std::holds_alternative<driver_api>(driver_or_cause()); }

const driver_api& driver() {
  if (const auto* cause = std::get_if<std::string>(&driver_or_cause())) throw unavailable(*cause);
  return std::get<driver_api>(driver_or_cause());
}

const work_api& driver_work() {
  static const work_api api = load_work();
  return api;
}

const green_api* driver_green() {
  static const std::optional<green_api> api = load_green();
  return api ? &*api : nullptr;
}

const update_api* graph_updates() {
  static const std::optional<update_api> api = load_updates();
  return api ? &*api : nullptr;
}

std::uint64_t green_api::multiprocessors_of([[maybe_unused]] CUcontext context) const {
#if CUDA_VERSION >= 12040
  CUdevResource resource{};
  return resource_of(context, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS ? resource.sm.smCount : 0;
#else
  return 0;
#endif
}

const char* name_of(CUresult result) {
  const char* name = nullptr;
  return driver().error_name(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  throw unavailable(fmt::format("{} failed with {}. If a kernel has faulted, mend that first.", call, name_of(result)));
}

const cupti_api& cupti() {
  static const cupti_api& api = *new cupti_api(load_cupti());  // used while the process exits
  return api;
}

const sampling_api& cupti_sampling() {
  static const sampling_api api = load_sampling();
  return api;
}

bool driver_api::started() const {
  int count = 0;
  return device_count(&count) == CUDA_SUCCESS;
}

bool driver_api::has_primary_context() const {
  int count = 0, is_active = 0;
  unsigned flags = 0;
  if (device_count(&count) != CUDA_SUCCESS) return false;
  for (CUdevice device = 0; device < count && is_active == 0; ++device)
    primary_context_state(device, &flags, &is_active);
  return is_active != 0;
}

void cupti_api::check(CUptiResult result, const char* call) const {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw taken(
        "another profiler holds CUPTI (nsys, ncu, Proton or torch.profiler, which keeps it after it has stopped). "
        "Run without that profiler, or start kernlight before it, as `kernlight run` does.");
  }
  const char* name = "an unknown error";
  result_name(result, &name);
  throw unavailable(
      fmt::format("{} failed with {}. Run `kernlight doctor` to check the driver and {}.", call, name, path));
}

std::optional<std::string> why_no_gpu() {
  if (const auto* cause = std::get_if<std::string>(&driver_or_cause())) return *cause;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (*visible == '\0' || *visible == '-')) {
    return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it, or list a GPU in it.";
  }
  return std::nullopt;
}

std::string file_of(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) == 0) return {};
  std::error_code ignored;
  return fs::absolute(info.dli_fname, ignored).lexically_normal();
}

}  // namespace kernlight::cuda
