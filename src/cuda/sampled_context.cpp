#include "cuda/sampled_context.hpp"

#include <array>
#include <span>

#include "cuda/counter_access.hpp"
#include "cuda/own_work.hpp"
#include "record/losses.hpp"
#include "record/names.hpp"
#include "text/scan.hpp"

namespace kernlight::cuda {
namespace {

constexpr std::size_t places_in_buffer = 4096;
// A busy H200 gives 250 million samples a second at 2^10 cycles, and 4 million at 2^16.
constexpr unsigned least_relaxed_exponent = 15;

}  // namespace

void sampled_context::buffer::allocate(std::size_t reasons) {
  places.assign(places_in_buffer, {});
  counts.assign(places_in_buffer * reasons, {});
  for (std::size_t at = 0; at < places.size(); ++at) {
    places[at].size = sizeof places[at];
    places[at].stallReason = &counts[at * reasons];
  }
  data = {};
  data.size = sizeof data;
  data.collectNumPcs = places.size();
  data.pPcData = places.data();
}

sampled_context::sampled_context(CUcontext context, bool serialized) : context_(context), serialized_(serialized) {
  CUdevice device = 0;
  check(driver_work().context_device(&device), "cuCtxGetDevice");
  device_ = static_cast<std::uint64_t>(device);
  check(driver().device_attribute(&multiprocessors_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device),
        "cuDeviceGetAttribute");
}

// Left to itself, CUPTI takes the counters within a launch, and crashes if it cannot have them. Starting a range by
// hand gives an error instead, but only in the continuous mode.
void sampled_context::enable(unsigned exponent) {
  exponent_ = exponent;
  start(false);
  if (!serialized_) return;
  disable([](const stall&) {});
  start(true);
}

void sampled_context::start(bool serialized) {
  CUpti_PCSamplingEnableParams which{CUpti_PCSamplingEnableParamsSize, nullptr, context_};
  check_sampling(cupti_sampling().enable(&which));
  enabled_ = true;
  try {
    configure(serialized);
    CUpti_PCSamplingStartParams range{CUpti_PCSamplingStartParamsSize, nullptr, context_};
    check_sampling(cupti_sampling().start(&range));
    started_ = true;
  } catch (...) {
    disable([](const stall&) {});
    throw;
  }
}

void sampled_context::configure(bool serialized) {
  const sampling_api& api = cupti_sampling();
  std::size_t count = 0;
  CUpti_PCSamplingGetNumStallReasonsParams how_many{CUpti_PCSamplingGetNumStallReasonsParamsSize, nullptr, context_,
                                                    &count};
  check_sampling(api.count_reasons(&how_many));
  if (count == 0) check_sampling(CUPTI_ERROR_NOT_SUPPORTED);
  std::vector<std::uint32_t> indexes(count), wanted;
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> texts(count);
  std::vector<char*> names(count);
  std::transform(texts.begin(), texts.end(), names.begin(), [](auto& text) { return text.data(); });
  CUpti_PCSamplingGetStallReasonsParams all{
      CUpti_PCSamplingGetStallReasonsParamsSize, nullptr, context_, count, indexes.data(), names.data()};
  check_sampling(api.list_reasons(&all));
  for (std::size_t at = 0; at < count; ++at) {
    // The others are totals and subsets, which would count samples twice.
    const std::string_view reason = text::after(names[at], "_stalled_");
    if (reason.empty() || reason.ends_with("_not_issued")) continue;
    reasons_[indexes[at]] = record::names.intern(reason);
    wanted.push_back(indexes[at]);
  }
  cuptis_.allocate(count);
  ours_.allocate(count);

  std::vector<CUpti_PCSamplingConfigurationInfo> settings;
  const auto set = [&](CUpti_PCSamplingConfigurationAttributeType which) -> auto& {
    settings.emplace_back().attributeType = which;
    return settings.back().attributeData;
  };
  const bool relaxed = exponent_ >= least_relaxed_exponent;
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {exponent_};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON).stallReasonData = {wanted.size(), wanted.data()};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
      serialized ? CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED : CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE).hardwareBufferSizeData = {(relaxed ? 128U : 512U)
                                                                                                << 20};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_WORKER_THREAD_PERIODIC_SLEEP_SPAN).workerThreadPeriodicSleepSpanData = {
      relaxed ? 20U : 5U};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL).enableStartStopControlData = {1};
  set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {&cuptis_.data};
  CUpti_PCSamplingConfigurationInfoParams chosen{CUpti_PCSamplingConfigurationInfoParamsSize, nullptr, context_,
                                                 settings.size(), settings.data()};
  check_sampling(api.configure(&chosen));
}

bool sampled_context::drain(const reader& to) {
  while (enabled_) {
    CUpti_PCSamplingData& data = ours_.data;
    data.totalSamples = data.nonUsrKernelsTotalSamples = 0;
    data.totalNumPcs = data.remainingNumPcs = data.droppedSamples = data.hardwareBufferFull = 0;
    CUpti_PCSamplingGetDataParams into{CUpti_PCSamplingGetDataParamsSize, nullptr, context_, &data};
    const CUptiResult result = cupti_sampling().get_data(&into);
    if (result == CUPTI_ERROR_OUT_OF_MEMORY || data.hardwareBufferFull != 0) return false;
    check_sampling(result);
    read(ours_, to);
    if (data.remainingNumPcs == 0 && data.totalNumPcs < data.collectNumPcs) break;
  }
  return true;
}

void sampled_context::disable(const reader& to) noexcept try {
  if (!enabled_) return;
  if (std::exchange(started_, false)) {
    CUpti_PCSamplingStopParams range{CUpti_PCSamplingStopParamsSize, nullptr, context_};
    cupti_sampling().stop(&range);
    try {
      drain(to);
    } catch (const unavailable&) {
      record::count_loss(record::loss::samples);
    }
  }
  enabled_ = false;
  CUpti_PCSamplingDisableParams which{CUpti_PCSamplingDisableParamsSize, nullptr, context_};
  if (cupti_sampling().disable(&which) == CUPTI_SUCCESS) read(cuptis_, to);
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

// The names of functions are not freed: CUPTI's kernel records share them.
void sampled_context::read(const buffer& from, const reader& to) {
  record::count_loss(record::loss::samples, from.data.droppedSamples);
  all_samples_ += from.data.totalSamples;
  unplaced_samples_ += from.data.nonUsrKernelsTotalSamples;
  for (std::size_t at = 0; at < std::min(from.data.totalNumPcs, from.places.size()); ++at) {
    const CUpti_PCSamplingPCData& place = from.places[at];
    const std::string_view function = place.functionName == nullptr ? "" : place.functionName;
    if (function.empty() || function == stamp_kernel_name) continue;
    stall each{.cubin = place.cubinCrc, .offset = place.pcOffset, .function = record::names.intern(function)};
#if CUPTI_API_VERSION >= 22
    each.correlation = place.correlationId;
#endif
    for (const auto& counted : std::span(place.stallReason, place.stallReasonCount)) {
      const auto reason = reasons_.find(counted.pcSamplingStallReasonIndex);
      if (reason == reasons_.end() || counted.samples == 0) continue;
      each.reason = reason->second;
      each.count = counted.samples;
      to(each);
    }
  }
}

std::uint64_t sampled_context::checksum_of(std::string_view cubin) {
  CUpti_GetCubinCrcParams asked{CUpti_GetCubinCrcParamsSize, cubin.size(), cubin.data(), 0};
  cupti().check(cupti_sampling().checksum(&asked), "cuptiGetCubinCrc");
  return asked.cubinCrc;
}

}  // namespace kernlight::cuda
