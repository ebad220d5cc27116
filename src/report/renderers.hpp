#pragma once

#include "report/document.hpp"

namespace kernlight::report {

void write_text(std::FILE* out, const document& whole);
void write_json(std::FILE* out, const document& whole);
// One table, with rows of all kinds. Each fills the columns that apply to it.
void write_csv(std::FILE* out, const document& whole);
inline void write(std::FILE* out, const document& whole, std::string_view format) {
  (format == "json" ? write_json : format == "csv" ? write_csv : write_text)(out, whole);
}
// One HTML file. `add_drawings` writes the members of an object for the views that are more than tables.
void write_page(std::FILE* out, const document& whole, const std::function<void(text::json_writer&)>& add_drawings);

// The members of `write_json`'s object.
void write_members(text::json_writer& json, const document& whole, bool with_shown);
void write_row(text::json_writer& json, const row& cells, bool with_shown);

}  // namespace kernlight::report
