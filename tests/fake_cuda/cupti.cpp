#include <utility>

#include "state.hpp"

namespace fake {

void hand_over_buffer() {
  std::uint8_t* buffer = std::exchange(cupti.buffer, nullptr);
  cupti.holds_unfinished = false;
  if (buffer != nullptr) cupti.complete(nullptr, 0, buffer, cupti.capacity, std::exchange(cupti.used, 0));
}

void append_record(const void* record, std::size_t size, bool finished) {
  if (!cupti.kinds.contains(static_cast<const CUpti_Activity*>(record)->kind) || cupti.request == nullptr) return;
  if (std::size_t most = 0; cupti.buffer == nullptr) cupti.request(&cupti.buffer, &cupti.capacity, &most);
  std::memcpy(cupti.buffer + cupti.used, record, size);
  cupti.used += record_bytes;
  cupti.holds_unfinished = cupti.holds_unfinished || !finished;
  if (cupti.used + record_bytes > cupti.capacity) hand_over_buffer();
}

CUptiResult change(auto&& body) {
  const std::lock_guard lock(mutex);
  body();
  return CUPTI_SUCCESS;
}

}  // namespace fake

using fake::change;
using fake::cupti;

CUptiResult cuptiGetVersion(uint32_t* version) {
  return change([&] { *version = CUPTI_API_VERSION; });
}

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** str) {
  return change([&] { *str = "CUPTI_ERROR_FAKE"; });
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* userdata) {
  const std::lock_guard lock(fake::mutex);
  if (std::exchange(cupti.subscribed, true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  cupti.attached = true;
  cupti.callback = callback;
  cupti.callback_data = userdata;
  *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&cupti);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
  return change([] {
    fake::unsafe_switches += fake::callbacks_under_way;
    cupti.subscribed = false;
    cupti.callbacks.clear();
  });
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*subscriber*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId cbid) {
  return change([&] {
    const bool shows_modules = domain == CUPTI_CB_DOMAIN_RESOURCE && cbid == CUPTI_CBID_RESOURCE_MODULE_PROFILED;
    if (shows_modules && cupti.kinds.empty()) ++fake::unsafe_switches;
    if (enable == 0) {
      if (cbid == CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize) fake::unsafe_switches += fake::waits_under_way;
      cupti.callbacks.erase({domain, cbid});
    } else {
      cupti.callbacks.emplace(domain, cbid);
    }
  });
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, uint32_t cbid, const char** name) {
  switch (cbid) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel: *name = "cuLaunchKernel"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2: *name = "cuMemcpyHtoD_v2"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2: *name = "cuMemsetD8_v2"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize: *name = "cuStreamSynchronize"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch: *name = "cuGraphLaunch"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2: *name = "cuStreamBeginCapture_v2"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture: *name = "cuStreamEndCapture"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2: *name = "cuGraphExecUpdate_v2"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2: *name = "cuMemAlloc_v2"; break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2: *name = "cuMemFree_v2"; break;
    default: return CUPTI_ERROR_INVALID_PARAMETER;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* nodeId) {
  return change([&] { *nodeId = *reinterpret_cast<const uint64_t*>(node); });
}

CUptiResult cuptiGetContextId(CUcontext /*context*/, uint32_t* contextId) {
  return change([&] { *contextId = 0; });
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream, uint8_t /*perThreadStream*/,
                               uint32_t* streamId) {
  return change([&] { *streamId = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(stream)); });
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  return change([&] { *timestamp = cupti.clock != nullptr ? cupti.clock() : 1; });
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
  return change([&] { cupti.clock = funcTimestamp; });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
  return change([&] {
    cupti.request = funcBufferRequested;
    cupti.complete = funcBufferCompleted;
  });
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attr*/, size_t* /*valueSize*/, void* /*value*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return change([&] { cupti.kinds.insert(kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  fake::launches_cut += fake::launches_under_way;
  return change([&] { cupti.kinds.erase(kind); });
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) fake::launches_cut += fake::launches_under_way;
  return change([&] {
    if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || !cupti.holds_unfinished) fake::hand_over_buffer();
  });
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t validBufferSizeBytes, CUpti_Activity** record) {
  uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + fake::record_bytes;
  if (next >= buffer + validBufferSizeBytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*streamId*/, size_t* dropped) {
  return change([&] { *dropped = std::exchange(cupti.dropped, 0); });
}

CUptiResult cuptiFinalize() {
  ++fake::finalizations;
  fake::unsafe_switches += fake::callbacks_under_way;
  return change([] { cupti = {}; });
}
