// Puts a file's allocations, readings and the ends of its steps into the order of time, for each device's account.
#pragma once

#include <deque>

#include "topics/memory/account.hpp"

namespace kernlight::topics {

class memory_reader {
 public:
  memory_reader(const stream::step_plan& plan, stream::context& in) : plan_(plan), in_(in) {}

  void add(const stream::step_end& end);
  void add(const format::paced_step& step);
  void add(const format::operator_call& call);
  void add(const format::kernel& kernel);
  void add(const format::checkpoint& mark);
  void add(const format::memory_reading& reading) { readings_.emplace(reading.time, reading); }
  void add(const format::allocation& row);
  void tell_lives(u64 device, const life_listener* listener) { account_of(device).tell_lives(listener); }
  void note_pause() { has_pauses_ = true; }
  std::vector<device_memory> finish();

 private:
  struct landmark {
    enum : std::uint8_t { pass, traced_step, untraced_step } is = pass;
    std::optional<u64> index;
  };

  memory_account& account_of(u64 device);
  void advance(u64 time);
  void apply(const format::allocation& row);

  const stream::step_plan& plan_;
  stream::context& in_;
  origin_places places_{in_};
  stream::step_landmarks landmarks_;
  program_progress now_;
  std::map<u64, memory_account> accounts_;
  // These come before the allocations of their time.
  std::multimap<u64, landmark> ahead_;
  std::multimap<u64, format::memory_reading> readings_;
  // Steps that are found by their kernels come after them.
  std::deque<format::allocation> waiting_;
  u64 latest_end_ = 0;
  bool has_pauses_ = false;
};

// A pass of its own over the blocks of one device.
void follow_blocks(const stream::step_plan& plan, stream::context& in, u64 device, const life_listener& on_life);

}  // namespace kernlight::topics
