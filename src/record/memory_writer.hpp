// Gives each session the allocations that it keeps, after a balance wherever it has not had those before them.
#pragma once

#include "record/memory_ledger.hpp"
#include "record/sink.hpp"

namespace kernlight::record {

class memory_writer {
 public:
  using audiences = std::function<const std::vector<sink*>&(audience_id)>;

  void open(sink& file);
  void close(sink& file);
  // Each returns the end of the event that has this header and these words.
  const u64* add_block(event_header header, const u64* words);
  const u64* add_event(const u64* words);
  // One thread releases what another has allocated. So all must have been drained after those ticks, and what happened
  // before them is then written in order.
  void write(u64 until_ticks, tick_converter& clock, const audiences& files_of);

 private:
  // What one file has been told of one device.
  struct view {
    std::optional<u64> segment;  // of the file, at its last balance. None: it has missed something since
    format::allocation most_allocated, most_reserved;
    u64 peaks_in = 0;  // the segment that last had those
  };
  struct session {
    sink* file;
    std::map<u64, view> devices;
    bool hears = false, keeps = false;  // the event at hand
  };

  void write(const memory_event& event, u64 time, const std::vector<sink*>& audience);
  void balance_if_due(session& to, u64 device, u64 time);
  static void repeat_peaks_if_due(sink& file, view& seen);
  static void give(session& to, format::allocation row);

  memory_ledger ledger_;
  std::vector<memory_event> waiting_;
  std::vector<session> sessions_;
  u64 latest_ = 0, epoch_at_ = 0;
};

}  // namespace kernlight::record
