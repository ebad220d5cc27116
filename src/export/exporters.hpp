// Recordings in other tools' formats. Each also holds the notices, wherever its format has room for them.
#pragma once

#include "topics/summary.hpp"

namespace kernlight::exporters {

struct job {
  const topics::summary& all;
  std::FILE* out;
  std::vector<text::notice> notices;  // an exporter adds what its format cannot show
  stream::progress_callback progress;
};

using exporter = void(job& given);

// Trace event JSON, and the same as Perfetto's protobuf.
exporter to_chrome, to_perfetto;
// The tree that Proton would have, for `proton-viewer`.
exporter to_hatchet;
// What `kernlight.proton` writes for one recording, in Proton's own layouts.
exporter to_proton_tree, to_proton_trace;
// One JSON event to a line.
exporter to_tritonparse;

}  // namespace kernlight::exporters
