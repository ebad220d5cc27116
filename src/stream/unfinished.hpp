// The launches with no recorded completion, for after a hang or a crash.
#pragma once

#include "stream/calls.hpp"
#include "stream/inputs.hpp"

namespace kernlight::stream {

struct unfinished_launch {
  std::size_t file;  // its number
  std::string name;
  std::vector<std::string> path;
  call_pointer call;
  std::optional<u64> stream;  // known if an earlier launch in it was timed
  u64 stream_key = 0;
  u64 place = 0;   // in its stream, from 0
  u64 age_ns = 0;  // at the recording's end
};

// The oldest of each stream, then the second oldest, and so on; at most 100 of a stream and 1,000 in all. A launch that
// a later one of its stream has overtaken is left out, because only its record is missing.
void add_unfinished(const input& file, std::size_t number, std::vector<unfinished_launch>& all);

}  // namespace kernlight::stream
