// What front ends tell the recorder about kernels. It is rare and may be large, so it does not use the queues.
#pragma once

#include <string>
#include <vector>

#include "options/options.hpp"

namespace kernlight::record {

struct artifact_facts {
  std::string role, path, bytes;
  std::string missing;  // why there are no bytes
};

struct compilation_facts {
  std::string name, hash, language, backend, variant;
  std::uint64_t flags = 0, duration = 0;
  std::string facts;
  std::vector<artifact_facts> artifacts;
};

struct trial_facts {
  std::string config, hash;
  std::uint64_t duration = 0, flags = 0;
};

struct tuning_facts {
  std::string name, key;
  std::vector<trial_facts> trials;
};

// The contents of the tensors of one launch, for the sessions that chose it.
struct kept_tensors {
  std::vector<std::uint64_t> sessions;
  std::string owner;
  std::vector<artifact_facts> artifacts;
};

}  // namespace kernlight::record
