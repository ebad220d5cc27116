// PC sampling that finds ten samples in each kernel that was launched, at offset 16.
#include <cstdio>
#include <utility>

#include "fake_cuda.hpp"
#include "state.hpp"

#pragma GCC visibility push(default)
#include <cupti_pcsampling.h>
#pragma GCC visibility pop

namespace {

struct {
  CUptiResult refusal = CUPTI_SUCCESS;
  bool overflows = false, is_full = false;
} sampling;

}  // namespace

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* /*pParams*/) { return CUPTI_SUCCESS; }

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams* /*pParams*/) {
  const std::lock_guard lock(fake::mutex);
  sampling.is_full = false;
  return CUPTI_SUCCESS;
}

// As in the real one, busy counters are a fatal error, after which CUPTI has finalized itself.
CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams* /*pParams*/) {
  const std::lock_guard lock(fake::mutex);
  if (fake::is_counting) return CUPTI_ERROR_HARDWARE_BUSY;
  if (sampling.refusal == CUPTI_ERROR_HARDWARE_BUSY) cuptiFinalize();
  fake::cupti.is_sampling = sampling.refusal == CUPTI_SUCCESS;
  return sampling.refusal;
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams* /*pParams*/) {
  const std::lock_guard lock(fake::mutex);
  fake::cupti.is_sampling = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* pParams) {
  *pParams->numStallReasons = 2;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* pParams) {
  for (std::uint32_t at = 0; at < 2; ++at) {
    pParams->stallReasonIndex[at] = at;
    std::snprintf(pParams->stallReasons[at], CUPTI_STALL_REASON_STRING_SIZE, "smsp__pcsamp_warps_issue_stalled_wait%s",
                  at == 0 ? "" : "_not_issued");
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams* /*pParams*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* pParams) {
  const std::lock_guard lock(fake::mutex);
  auto& waiting = fake::cupti.sampled;
  sampling.is_full = std::exchange(sampling.overflows, false) || sampling.is_full;
  if (sampling.is_full) {
    waiting.clear();
    return CUPTI_ERROR_OUT_OF_MEMORY;
  }
  auto& data = *static_cast<CUpti_PCSamplingData*>(pParams->pcSamplingData);
  for (data.totalNumPcs = 0; !waiting.empty() && data.totalNumPcs < data.collectNumPcs; waiting.pop_back()) {
    CUpti_PCSamplingPCData& place = data.pPcData[data.totalNumPcs++];
    place.functionName = const_cast<char*>(waiting.back());
    place.pcOffset = 16;
    place.stallReasonCount = 2;
    place.stallReason[0] = {0, 10};
    place.stallReason[1] = {1, 5};
  }
  data.remainingNumPcs = waiting.size();
  data.droppedSamples = std::exchange(fake::cupti.dropped_samples, 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* /*pParams*/) { return CUPTI_SUCCESS; }

void fake_refuse_sampling(int result) { sampling.refusal = static_cast<CUptiResult>(result); }

void fake_lose_samples(std::size_t count) {
  const std::lock_guard lock(fake::mutex);
  fake::cupti.dropped_samples += count;
  sampling.overflows = count == 0;
}
