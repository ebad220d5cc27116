#include "format/value_text.hpp"
#include "report/renderers.hpp"

namespace kernlight::report {

void write_row(text::json_writer& json, const row& cells, bool with_shown) {
  json.object([&] {
    for (const auto& [key, content] : cells.data) format::write_json(json.key(key), content);
    if (!with_shown) return;
    json.object("shown", [&] {
      for (const auto& [key, content] : cells.shown) format::write_json(json.key(key), content);
      if (!cells.lines.empty()) json.list("lines", cells.lines);
    });
  });
}

void write_members(text::json_writer& json, const document& whole, bool with_shown) {
  for (const section& each : whole.sections) {
    const auto write_blocks = [&] {
      for (const block& part : each.blocks) {
        if (part.key.empty()) continue;
        if (!part.rows) format::write_json(json.key(part.key), part.content);
        if (part.rows)
          json.array(part.key, [&] { part.rows([&](const row& it) { write_row(json, it, with_shown); }); });
      }
    };
    each.is_object ? json.object(each.name, write_blocks) : write_blocks();
  }
  write_notices(json, whole.notices);
}

void write_json(std::FILE* out, const document& whole) {
  text::json_writer json(out, whole.json_levels);
  json.object([&] { write_members(json, whole, false); });
}

}  // namespace kernlight::report
