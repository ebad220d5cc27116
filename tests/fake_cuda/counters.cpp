// PM sampling of kernels that give counts at even rates, and NVML's sensors.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "fake_cuda.hpp"
#include "state.hpp"

#pragma GCC visibility push(default)
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#pragma GCC visibility pop

namespace {

struct fake_counters {
  std::map<std::string, std::map<std::string, double>> rates;  // by kernel and metric
  std::string lacking = "nothing";
  CUptiResult refusal = CUPTI_SUCCESS;
  std::uint64_t interval = 0, started = 0, stopped = 0, most_samples = 0, samples = 0;
  bool overflows = false, is_broken = false;
  unsigned mhz = 0, mhz_while_counting = 0;
  unsigned long long reasons = 0;
};
fake_counters& counters = *new fake_counters;

std::uint64_t steady_ns() {
  return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
}

CUptiResult with_counters(const auto& body) {
  const std::lock_guard lock(fake::mutex);
  if (counters.is_broken) return CUPTI_ERROR_INVALID_OPERATION;
  body();
  return CUPTI_SUCCESS;
}

double metric_in(const std::string& metric, std::uint64_t start, std::uint64_t end) {
  if (metric.starts_with("gpc__cycles")) return 1.5 * static_cast<double>(end - start);
  double sum = 0;
  for (const fake::kernel_run& run : fake::runs) {
    if (run.end <= start || run.start >= end) continue;
    double rate = metric.starts_with("sm__cycles_active") ? 100 : 0;
    for (const auto& [prefix, its] : counters.rates[run.name]) rate = metric.starts_with(prefix) ? its : rate;
    sum += rate * static_cast<double>(std::min(end, run.end) - std::max(start, run.start));
  }
  return metric.ends_with(".sum") ? sum : sum / static_cast<double>(end - start);
}

int sensor(unsigned* value, unsigned amount) {
  const std::lock_guard lock(fake::mutex);
  *value = counters.mhz == 0 ? 0 : amount;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) {
  // The real one loads libraries here, which `exit` destroys.
  static const int registered = std::atexit([] { with_counters([] { counters.is_broken = true; }); });
  return registered == 0 ? CUPTI_SUCCESS : CUPTI_ERROR_UNKNOWN;
}
CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params*) { return CUPTI_SUCCESS; }
CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params*) { return CUPTI_SUCCESS; }
CUptiResult cuptiPmSamplingCounterDataImageInitialize(CUpti_PmSampling_CounterDataImage_Initialize_Params*) {
  return with_counters([] {});
}
CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params*) {
  return with_counters([] {
    counters.started = steady_ns();
    std::erase_if(fake::runs, [](const fake::kernel_run& run) { return run.end < counters.started; });
  });
}
CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params*) {
  return with_counters([] { counters.stopped = steady_ns(); });
}
CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params*) {
  const std::lock_guard lock(fake::mutex);
  fake::is_counting = counters.is_broken = false;
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-named-parameter)

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* pParams) {
  return with_counters([&] { pParams->pChipName = "FAKE"; });
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* pParams) {
  const std::lock_guard lock(fake::mutex);
  const auto lacks = [](std::string_view name) { return name.find(counters.lacking) != std::string_view::npos; };
  return std::any_of(pParams->ppMetricNames, pParams->ppMetricNames + pParams->numMetrics, lacks)
             ? CUPTI_ERROR_INVALID_PARAMETER
             : CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params* pParams) {
  return with_counters([&] { pParams->configImageSize = 1; });
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* pParams) {
  return with_counters([&] { pParams->numOfPasses = 1; });
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* pParams) {
  return with_counters([&] { pParams->pPmSamplingObject = reinterpret_cast<CUpti_PmSampling_Object*>(&counters); });
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* pParams) {
  const std::lock_guard lock(fake::mutex);
  if (fake::cupti.is_sampling) return CUPTI_ERROR_HARDWARE_BUSY;
  fake::is_counting = counters.refusal == CUPTI_SUCCESS;
  counters.interval = pParams->samplingInterval;
  return counters.refusal;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* pParams) {
  return with_counters([&] { pParams->counterDataSize = counters.most_samples = pParams->maxSamples; });
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* pParams) {
  const std::lock_guard lock(fake::mutex);
  counters.samples = std::min(counters.most_samples, (counters.stopped - counters.started) / counters.interval);
  counters.is_broken = std::exchange(counters.overflows, false);
  pParams->overflow = counters.is_broken ? 1 : 0;
  return counters.is_broken ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* pParams) {
  return with_counters([&] { pParams->numCompletedSamples = counters.samples; });
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params* pParams) {
  return with_counters([&] {
    pParams->startTimestamp = counters.started + pParams->sampleIndex * counters.interval;
    pParams->endTimestamp = pParams->startTimestamp + counters.interval;
  });
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params* pParams) {
  return with_counters([&] {
    const std::uint64_t start = counters.started + pParams->rangeIndex * counters.interval;
    for (std::size_t at = 0; at < pParams->numMetrics; ++at)
      pParams->pMetricValues[at] = metric_in(pParams->ppMetricNames[at], start, start + counters.interval);
  });
}

void fake_set_rate(const char* kernel, const char* metric, double rate) {
  with_counters([&] { counters.rates[kernel][metric] = rate; });
}

void fake_refuse_counters(int result, const char* lacking) {
  with_counters([&] { counters.refusal = static_cast<CUptiResult>(result), counters.lacking = lacking; });
}

void fake_overflow_counters() {
  with_counters([] { counters.overflows = true; });
}

void fake_foreign_kernel(std::uint64_t ns) {
  with_counters([&] { fake::runs.push_back({"foreign", steady_ns(), steady_ns() + ns}); });
}

void fake_set_clock(unsigned mhz, unsigned reasons, unsigned mhz_while_counting) {
  with_counters(
      [&] { counters.mhz = mhz, counters.reasons = reasons, counters.mhz_while_counting = mhz_while_counting; });
}

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char* /*bus*/, void** handle) { return *handle = &counters, 0; }
int nvmlDeviceGetPowerUsage(void* /*handle*/, unsigned* milliwatts) { return sensor(milliwatts, 300'000); }
int nvmlDeviceGetTemperature(void* /*handle*/, int /*which*/, unsigned* celsius) { return sensor(celsius, 60); }

int nvmlDeviceGetClockInfo(void* /*handle*/, int /*which*/, unsigned* mhz) {
  const std::lock_guard lock(fake::mutex);
  return sensor(mhz,
                fake::is_counting && counters.mhz_while_counting != 0 ? counters.mhz_while_counting : counters.mhz);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*handle*/, unsigned long long* reasons) {
  const std::lock_guard lock(fake::mutex);
  return *reasons = counters.reasons, 0;
}
}
#pragma GCC visibility pop
