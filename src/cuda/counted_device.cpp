#include "cuda/counted_device.hpp"

#include <dlfcn.h>

#include <cmath>

#include "cuda/counter_access.hpp"

#if __has_include(<cupti_pmsampling.h>)
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <algorithm>
#define KERNLIGHT_HAS_PM_SAMPLING
#endif

namespace kernlight::cuda {

constexpr const char* pm_sampling_is_missing =
    "it needs the CUPTI of CUDA 12.6 or later, to build and to run. Install a newer one.";

#ifdef KERNLIGHT_HAS_PM_SAMPLING

#define KERNLIGHT_PARAMETERS(type, ...) \
  type { type##_STRUCT_SIZE, nullptr, __VA_ARGS__ }

namespace pm {

using format::counter;

constexpr std::size_t pm_buffer_bytes = 64U << 20;

// The first spelling that a chip has is taken, if it fits into one pass with those before it.
struct metric_choice {
  counter which;
  std::array<const char*, 2> spellings;
};
#define KERNLIGHT_SHARE ".avg.pct_of_peak_sustained_elapsed"
constexpr std::array<metric_choice, format::counter_count> metric_choices = {{
    // An idle GPU has nothing else to evaluate.
    {counter::busy_sms, {"sm__cycles_active" KERNLIGHT_SHARE}},
    {counter::dram_read, {"dram__bytes_read.sum", "dram__bytes_op_read.sum"}},
    {counter::dram_write, {"dram__bytes_write.sum", "dram__bytes_op_write.sum"}},
    {counter::l2_traffic, {"lts__t_bytes.sum"}},
    {counter::cycles, {"gpc__cycles_elapsed.avg"}},
    {counter::switching, {"gpu__gr_cycles_active_cmd_ctxsw.sum"}},

    {counter::tensor,
     {"sm__pipe_tensor_cycles_active_realtime" KERNLIGHT_SHARE, "sm__pipe_tensor_cycles_active" KERNLIGHT_SHARE}},
    {counter::instructions, {"sm__inst_executed_realtime" KERNLIGHT_SHARE}},
    {counter::warps, {"sm__warps_active_realtime" KERNLIGHT_SHARE, "tpc__warps_active_realtime" KERNLIGHT_SHARE}},
    {counter::l2_sectors, {"lts__t_sectors" KERNLIGHT_SHARE}},
    {counter::l2_requests, {"lts__t_requests" KERNLIGHT_SHARE}},
    {counter::busiest_l2_slice, {"lts__t_requests.max.pct_of_peak_sustained_elapsed"}},
    {counter::l1, {"l1tex__data_pipe_lsu_wavefronts" KERNLIGHT_SHARE}},
    {counter::fp64,
     {"TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime" KERNLIGHT_SHARE,
      "sm__pipe_fp64_cycles_active" KERNLIGHT_SHARE}},
    {counter::special, {"sm__inst_executed_pipe_xu_realtime" KERNLIGHT_SHARE}},
    {counter::integer, {"sm__inst_executed_pipe_alu_realtime" KERNLIGHT_SHARE}},
    {counter::threads, {"sm__thread_inst_executed_pred_on_realtime" KERNLIGHT_SHARE}},
    {counter::bank_conflicts, {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared" KERNLIGHT_SHARE}},
}};
#undef KERNLIGHT_SHARE

// Each of CUPTI's functions for this takes one structure.
template <class Parameters>
CUptiResult try_pm(const char* function, Parameters&& given) {
  static void* const library = dlopen(cupti().path.c_str(), RTLD_NOW);
  const auto call = reinterpret_cast<CUptiResult (*)(std::remove_reference_t<Parameters>*)>(dlsym(library, function));
  if (call == nullptr) throw unavailable(pm_sampling_is_missing);
  return call(&given);
}

template <class Parameters>
Parameters call_pm(const char* function, Parameters given) {
  check_sampling(try_pm(function, given));
  return given;
}

struct end_host {
  void operator()(CUpti_Profiler_Host_Object* host) const noexcept try {
    try_pm("cuptiProfilerHostDeinitialize", KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, host));
  } catch (const unavailable&) {
    return;
  }
};

struct end_sampling {
  void operator()(CUpti_PmSampling_Object* sampling) const noexcept try {
    try_pm("cuptiPmSamplingDisable", KERNLIGHT_PARAMETERS(CUpti_PmSampling_Disable_Params, sampling));
  } catch (const unavailable&) {
    return;
  }
};

// Some metrics, and how the hardware is set to count them. It takes no GPU.
struct metric_plan {
  // Without `setting` unless they fit into one pass.
  metric_plan(const char* chip, std::vector<const char*> wanted) : names(std::move(wanted)) {
    auto made = KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, CUPTI_PROFILER_TYPE_PM_SAMPLING, chip);
    if (try_pm("cuptiProfilerHostInitialize", made) != CUPTI_SUCCESS) check_sampling(CUPTI_ERROR_NOT_SUPPORTED);
    host.reset(made.pHostObject);
    if (try_pm("cuptiProfilerHostConfigAddMetrics", KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params,
                                                                         host.get(), names.data(), names.size())) !=
        CUPTI_SUCCESS) {
      return;
    }
    setting.resize(call_pm("cuptiProfilerHostGetConfigImageSize",
                           KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, host.get()))
                       .configImageSize);
    call_pm("cuptiProfilerHostGetConfigImage", KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params,
                                                                    host.get(), setting.size(), setting.data()));
    const auto passes =
        call_pm("cuptiProfilerHostGetNumOfPasses",
                KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, setting.size(), setting.data()));
    if (passes.numOfPasses != 1) setting.clear();
  }

  std::vector<const char*> names;
  std::unique_ptr<CUpti_Profiler_Host_Object, end_host> host;
  std::vector<std::uint8_t> setting;
};

// A trial takes 10 ms, so all are tried together first.
metric_plan choose_metrics(const char* chip, std::vector<counter>& chosen) {
  std::vector<const char*> names;
  for (const metric_choice& each : metric_choices) names.push_back(each.spellings[0]), chosen.push_back(each.which);
  if (metric_plan all(chip, names); !all.setting.empty()) return all;
  names.clear(), chosen.clear();
  for (const metric_choice& each : metric_choices) {
    const auto fits = [&](const char* spelling) {
      std::vector<const char*> more = names;
      more.push_back(spelling);
      return spelling != nullptr && !metric_plan(chip, more).setting.empty();
    };
    if (const auto* found = std::ranges::find_if(each.spellings, fits); found != each.spellings.end())
      names.push_back(*found), chosen.push_back(each.which);
  }
  if (chosen.empty() || chosen[0] != counter::busy_sms) check_sampling(CUPTI_ERROR_NOT_SUPPORTED);
  return {chip, names};
}

std::string chip_of(unsigned device) {
  constexpr std::uint32_t with_pm_sampling = 24;
  if (cupti().version < with_pm_sampling) throw unavailable(pm_sampling_is_missing);
  call_pm("cuptiProfilerInitialize", KERNLIGHT_PARAMETERS(CUpti_Profiler_Initialize_Params));
  return call_pm("cuptiDeviceGetChipName", KERNLIGHT_PARAMETERS(CUpti_Device_GetChipName_Params, device)).pChipName;
}

}  // namespace pm

using namespace pm;

struct counted_device::session {
  session(unsigned number, format::u64 interval)
      : device(number), interval_ns(interval), chip(chip_of(number)), plan(choose_metrics(chip.c_str(), chosen)) {
    for (const counter each : chosen) offered |= format::u64{1} << static_cast<unsigned>(each);
    enable();
  }

  void enable() {
    hardware.reset();
    hardware.reset(call_pm("cuptiPmSamplingEnable", KERNLIGHT_PARAMETERS(CUpti_PmSampling_Enable_Params, device))
                       .pPmSamplingObject);
    // These chips cannot go by time. Their system clock is near 1 GHz, and each sample has its own times.
    const bool goes_by_cycles = chip == "GA100" || chip.starts_with("TU");
    call_pm("cuptiPmSamplingSetConfig",
            KERNLIGHT_PARAMETERS(CUpti_PmSampling_SetConfig_Params, hardware.get(), plan.setting.size(),
                                 plan.setting.data(), pm_buffer_bytes, interval_ns,
                                 goes_by_cycles ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                                                : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL));
    image.resize(call_pm("cuptiPmSamplingGetCounterDataSize",
                         KERNLIGHT_PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, hardware.get(),
                                              plan.names.data(), plan.names.size(), most_samples))
                     .counterDataSize);
  }

  // CUPTI discards what does not fit the image. After an overflow it refuses everything until it is enabled anew.
  std::size_t decode() {
    call_pm("cuptiPmSamplingCounterDataImageInitialize",
            KERNLIGHT_PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, hardware.get(), image.size(),
                                 image.data()));
    auto decoded = KERNLIGHT_PARAMETERS(CUpti_PmSampling_DecodeData_Params, hardware.get(), image.data(), image.size());
    const CUptiResult result = try_pm("cuptiPmSamplingDecodeData", decoded);
    if (decoded.overflow != 0) return enable(), 0;
    check_sampling(result);
    return call_pm("cuptiPmSamplingGetCounterDataInfo",
                   KERNLIGHT_PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, image.data(), image.size()))
        .numCompletedSamples;
  }

  void evaluate(std::size_t index, std::size_t first, std::size_t end, format::counter_sample& into) {
    std::array<double, format::counter_count> found{};
    if (first == end) return;
    call_pm("cuptiProfilerHostEvaluateToGpuValues",
            KERNLIGHT_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, plan.host.get(), image.data(),
                                 image.size(), index, &plan.names[first], end - first, &found[first]));
    for (std::size_t at = first; at < end; ++at) {
      const bool is_percent = format::is_share(static_cast<std::size_t>(chosen[at]));
      const double value = found[at] * (is_percent ? format::counter_sample::whole / 100 : 1);
      into.values[chosen[at]] = value > 0 && value < 0x1p62 ? static_cast<format::u64>(std::llround(value)) : 0;
    }
  }

  format::counter_sample sample_at(std::size_t index) {
    const auto times = call_pm("cuptiPmSamplingCounterDataGetSampleInfo",
                               KERNLIGHT_PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, hardware.get(),
                                                    image.data(), image.size(), index));
    format::counter_sample made{times.startTimestamp, times.endTimestamp - times.startTimestamp, device, offered};
    const auto always =
        static_cast<std::size_t>(std::ranges::count_if(chosen, [](counter each) { return each <= counter::busy_sms; }));
    evaluate(index, 0, always, made);
    if (made.values[counter::busy_sms] > 0) evaluate(index, always, chosen.size(), made);
    return made;
  }

  unsigned device;
  format::u64 interval_ns, offered = 0;
  std::string chip;
  std::vector<counter> chosen;
  metric_plan plan;
  std::unique_ptr<CUpti_PmSampling_Object, end_sampling> hardware;
  std::vector<std::uint8_t> image;
};

counted_device::counted_device(unsigned device, format::u64 interval_ns)
    : interval_ns_(interval_ns), session_(std::make_unique<session>(device, interval_ns)) {}

void counted_device::start() {
  call_pm("cuptiPmSamplingStart", KERNLIGHT_PARAMETERS(CUpti_PmSampling_Start_Params, session_->hardware.get()));
}

std::vector<format::counter_sample> counted_device::stop() {
  call_pm("cuptiPmSamplingStop", KERNLIGHT_PARAMETERS(CUpti_PmSampling_Stop_Params, session_->hardware.get()));
  std::vector<format::counter_sample> burst;
  // The first reaches back to the burst before.
  for (std::size_t at = 1, count = session_->decode(); at < count; ++at) burst.push_back(session_->sample_at(at));
  return burst;
}

#undef KERNLIGHT_PARAMETERS
#else

struct counted_device::session {};

counted_device::counted_device(unsigned /*device*/, format::u64 interval_ns) : interval_ns_(interval_ns) {
  throw unavailable(pm_sampling_is_missing);
}
void counted_device::start() { throw unavailable(pm_sampling_is_missing); }
std::vector<format::counter_sample> counted_device::stop() { throw unavailable(pm_sampling_is_missing); }

#endif

counted_device::~counted_device() = default;

}  // namespace kernlight::cuda
