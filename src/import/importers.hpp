// Other tools' formats. Each is recognised by its beginning, and converted into a recording.
#pragma once

#include <array>

#include "format/value_codec.hpp"
#include "import/builder.hpp"
#include "json/reader.hpp"

namespace kernlight::importers {

using recogniser = bool(std::string_view beginning);
using converter = void(json::text_stream& text, builder& out);

recogniser is_hatchet, is_chrome, is_tritonparse;
converter import_hatchet, import_chrome, import_tritonparse;

struct importer {
  recogniser* recognises;
  converter* convert;
  bool has_artifacts = false;  // which are read later, so a cluster's workers cannot convert it
};
inline constexpr std::array<importer, 3> all = {
    {{is_hatchet, import_hatchet}, {is_chrome, import_chrome}, {is_tritonparse, import_tritonparse, true}}};

// From its form in TritonParse's `extracted_args`.
void read_tritonparse_argument(const format::value& theirs, format::value_writer& out);

}  // namespace kernlight::importers
