#include "cuda/sensors.hpp"

#include "cuda/device_memory.hpp"
#include "cuda/libraries.hpp"
#include "cuda/nvml.hpp"
#include "record/losses.hpp"
#include "record/position.hpp"

namespace kernlight::cuda {

sensors::sensors(record::recorder& recorder)
    : recorder_(recorder), thread_("kernlight-nvml", std::chrono::milliseconds(250), [this] { read(); }) {}

void sensors::watch() noexcept try {
  if (const auto device = current_device()) is_watched_[*device] = true;
} catch (const unavailable&) {
  return;  // a driver that old has no readings
}

void sensors::read() noexcept try {
  const record::audience_id audience = record::current_audience;
  for (unsigned device = 0; audience != 0 && device < is_watched_.size(); ++device) {
    const auto reading = is_watched_[device] ? read_sensors(device) : std::nullopt;
    if (!reading) continue;
    recorder_.post([audience, made = *reading](record::collector& to) {
      for (record::sink* file : to.files_of(audience)) file->add_reading(made);
    });
  }
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

}  // namespace kernlight::cuda
