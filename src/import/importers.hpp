// Other tools' formats. Each is recognised by its beginning, and converted into a recording.
#pragma once

#include <array>

#include "format/value_codec.hpp"
#include "import/builder.hpp"
#include "json/reader.hpp"

namespace kernlight::importers {

using recogniser = bool(std::string_view beginning);
using converter = void(json::text_stream& text, builder& out);

recogniser is_hatchet, is_chrome, is_tritonparse, is_sqlite, is_nsys_report;
converter import_hatchet, import_chrome, import_tritonparse, import_nsys, import_nsys_report;

// For a file that only begins like one.
struct not_a_trace : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct importer {
  recogniser* recognises;
  converter* convert;
  bool stays_here = false;  // a cluster's workers cannot convert it, as when it has artifacts, which are read later
};
// Null if there is none. It consumes nothing.
const importer* recognise(json::text_stream& text);

// From its form in TritonParse's `extracted_args`.
void read_tritonparse_argument(const format::value& theirs, format::value_writer& out);

}  // namespace kernlight::importers
