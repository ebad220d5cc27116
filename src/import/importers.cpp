#include "import/importers.hpp"

namespace kernlight::importers {

const importer* recognise(json::text_stream& text) {
  constexpr std::size_t most_bytes = 16U << 20;
  static constexpr std::array<importer, 5> all = {{{is_sqlite, import_nsys, true},
                                                   {is_nsys_report, import_nsys_report, true},
                                                   {is_hatchet, import_hatchet},
                                                   {is_chrome, import_chrome},
                                                   {is_tritonparse, import_tritonparse, true}}};
  do {
    for (const importer& each : all) {
      if (each.recognises(text.window())) return &each;
    }
  } while (text.window().size() <= most_bytes && text.read_more());
  return nullptr;
}

}  // namespace kernlight::importers
